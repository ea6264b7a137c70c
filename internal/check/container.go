package check

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/directives"
)

// Container is what a server in a cluster is known to have. Unlike in a ConfigMap alone, each file has its place.
type Container struct {
	// Corefile is the path of one of the Files, which are by absolute path.
	Corefile   string
	Files      map[string]string
	WorkingDir string
	Env        map[string]string
	// Port is for server blocks that name none.
	Port uint16
	// Hides and HidesVariable say that the container may have a file or a variable that is not known here.
	Hides, HidesVariable func(name string) bool
}

// Check gives what would keep the server from starting, and the server blocks, which are then only a best guess.
// What rests on something hidden is no error, and is listed as Unchecked.
func (c Container) Check() ([]corefile.Block, Result) {
	files := placed{filepath.Join("/", c.WorkingDir), map[string]*text{}}
	for path, content := range c.Files {
		files.texts[path] = &text{file: path, content: content}
	}
	p := newPod(subject{corefile: files.texts[c.Corefile], name: c.Corefile, beside: files, env: c.Env}, Options{})
	report := new(corefile.Report)
	blocks := corefile.Parse(c.Corefile, c.Files[c.Corefile], p, report)
	replaceInterfaces(blocks, report)
	p.importing = false
	directives.Loader(p, c.Port).Check(c.Corefile, blocks, report)

	result := Result{File: c.Corefile, Truncated: report.Full()}
	hidden := map[corefile.Pos]string{}
	for _, problem := range report.Problems() {
		if problem.Variable != "" && c.HidesVariable(problem.Variable) {
			hidden[problem.Pos] = "$" + problem.Variable
		} else if path := p.missedIn(problem.Cause); path != "" && c.Hides(files.absolute(path)) {
			hidden[problem.Pos] = path
		}
	}
	for _, problem := range report.Problems() {
		switch {
		case problem.Warning:
		case hidden[problem.Pos] != "":
			result.Unchecked = append(result.Unchecked, hidden[problem.Pos])
		default:
			result.Problems = append(result.Problems, p.locate(problem))
		}
	}
	for _, pattern := range p.unchecked {
		if c.Hides(pattern) {
			result.Unchecked = append(result.Unchecked, pattern)
		}
	}
	slices.Sort(result.Unchecked)
	result.Unchecked, result.OK = slices.Compact(result.Unchecked), len(result.Problems) == 0
	return blocks, result
}

// placed is a volume whose files are known by their absolute paths.
type placed struct {
	workingDir string
	texts      map[string]*text
}

func (p placed) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.workingDir, path)
}

func (p placed) read(path string, _ int) (*text, error) {
	if t := p.texts[p.absolute(path)]; t != nil {
		return t, nil
	}
	return nil, fs.ErrNotExist
}

func (p placed) glob(pattern string, _ bool) (paths []string, err error) {
	pattern = p.absolute(pattern)
	if _, err := filepath.Match(pattern, ""); err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(p.texts)) {
		if matches, _ := filepath.Match(pattern, path); matches {
			paths = append(paths, path)
		}
	}
	return paths, nil
}
