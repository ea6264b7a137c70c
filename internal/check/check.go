// Package check finds what is wrong with a Corefile before a pod does. It runs the server's own parser on a Corefile,
// a ConfigMap or Helm values, in a stand-in for the pod, so that the verdict is the same on any machine.
package check

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/directives"
	"github.com/keeldns/keeldns/internal/textfile"
)

// Options say what the pod has besides the input.
type Options struct {
	Mounts []Mount
	Env    map[string]string
	// Port is for server blocks that name none.
	Port uint16
	// Strict makes warnings fail.
	Strict bool
}

// Mount is a file or folder of the pod.
type Mount struct {
	// Path is where the pod has it.
	Path string
	// Local is where this machine has it. If that is empty, the pod is trusted to have it.
	Local string
}

// File checks a file. A Corefile's folder stands for the one that holds it in the pod.
func File(path string, options Options) Result {
	file, err := os.Open(path)
	if err != nil {
		return unreadable(path, err)
	}
	defer file.Close()
	return read(path, file, folder(filepath.Dir(path)), options)
}

// Stream checks input that has no files beside it. The name is for messages.
func Stream(name string, input io.Reader, options Options) Result {
	return read(name, input, keys{}, options)
}

func unreadable(name string, err error) Result {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return Result{File: name, Problems: []Problem{{File: name, Severity: Error, Cause: "cannot read it: " + err.Error()}}}
}

// subject is one Corefile of the input, with what comes along with it.
type subject struct {
	corefile *text
	// name is its file's name in the pod.
	name   string
	beside volume
	env    map[string]string
	// probes are the directives that the pod's probes need.
	probes []probe
}

func read(name string, input io.Reader, beside volume, options Options) Result {
	content, err := textfile.Decode(input, "it", corefile.MaxSize)
	if err != nil {
		return unreadable(name, err)
	}
	var (
		whole    = &text{file: name, content: content}
		report   = new(corefile.Report)
		subjects = subjectsOf(whole, beside, report)
	)
	result := Result{File: name, Problems: []Problem{}, Truncated: report.Full()}
	for _, p := range report.Problems() {
		result.Problems = append(result.Problems, whole.problem(p))
	}
	for _, s := range subjects {
		if result.Truncated = result.Truncated || result.count(Error) >= corefile.MaxProblems; !result.Truncated {
			s.check(options, &result)
		}
	}
	slices.SortStableFunc(result.Problems, func(a, b Problem) int {
		// The input itself, whose name this leaves empty, comes before the files that it imports.
		return cmp.Or(cmp.Compare(strings.TrimPrefix(a.File, name), strings.TrimPrefix(b.File, name)), cmp.Compare(a.Line, b.Line))
	})
	slices.Sort(result.Unchecked)
	result.Unchecked = slices.Compact(result.Unchecked)
	result.OK = result.count(Error) == 0 && (!options.Strict || len(result.Problems) == 0)
	return result
}

func subjectsOf(whole *text, beside volume, report *corefile.Report) []subject {
	switch {
	case strings.TrimSpace(whole.content) == "":
		report.Errorf(corefile.Pos{File: whole.file}, "it is empty")
		return nil
	case isYAML(whole.file, whole.content):
		return (&document{whole, report, map[int][]int{}}).subjects()
	}
	return []subject{{corefile: whole, name: filepath.Base(whole.file), beside: beside, probes: allProbes()}}
}

func (s subject) check(options Options, result *Result) {
	p, report := newPod(s, options), new(corefile.Report)
	blocks := corefile.Parse(s.name, s.corefile.content, p, report)
	if !report.Failed() && len(blocks) > 0 { // Otherwise lines may have been left out.
		warnOfProbes(corefile.Pos{File: s.name}, blocks, s.probes, report)
	}
	replaceInterfaces(blocks, report)
	p.importing = false
	directives.Loader(p, options.Port).Check(s.name, blocks, report)
	p.warnOfRelativeNames(blocks, report)

	for _, problem := range p.advise(report.Problems()) {
		result.Problems = append(result.Problems, p.locate(problem))
	}
	result.Unchecked = append(result.Unchecked, p.unchecked...)
	result.Truncated = report.Full()
}
