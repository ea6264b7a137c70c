// Package script runs the script of a case against a real server, on a stage that the caller provides.
package script

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/keeldns/keeldns/test/internal/casefile"
	"github.com/keeldns/keeldns/test/internal/client"
	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/internal/reply"
	"github.com/keeldns/keeldns/test/internal/selfsigned"
	"github.com/keeldns/keeldns/test/internal/tap"
	"github.com/keeldns/keeldns/test/internal/upstream"
	"github.com/keeldns/keeldns/test/internal/wait"
)

const (
	// ResolvConf is the one file outside its folder that a case may write.
	ResolvConf = "/etc/resolv.conf"
	// DefaultResolvConf is its text when a case begins.
	DefaultResolvConf = "nameserver 10.250.0.53\n"
)

// Stage is the world around the server for one run of one case. Its methods take names, ports and addresses as the
// case writes them.
type Stage interface {
	// Dir is the server's working folder.
	Dir() string
	// WriteFile writes a file in Dir, or ResolvConf.
	WriteFile(name, text string) error
	// Launch starts the server on the Corefile in Dir.
	Launch(env, flags []string) (*process.Process, error)
	// Listening tells whether the server has opened a DNS port.
	Listening() bool
	Dial(route client.Route, timeout time.Duration) (net.Conn, error)
	// Port gives the real port for one that the case names.
	Port(port int) int
	// Restore puts the case's addresses and ports back into a text that the server wrote.
	Restore(text string) string
	Apply(list []objects.Object) error
	Delete(list []objects.Object) error
	// Upstream is nil for an address that is no upstream's.
	Upstream(ip string) *upstream.Server
	Certificate() *selfsigned.Certificate
}

// Options say how strictly a case is run.
type Options struct {
	// Repeat asks each query so many more times, and expects the same, to reach the caches.
	Repeat int
	// Patience is how long after a change to the server, its files or the cluster a step may be tried again until it
	// gives the expected output. With none, the server must keep the script's pace.
	Patience time.Duration
	// Explain has keeldns explain each query first, and expects the answer that is then served.
	Explain bool
	// ThroughUpstreams lets explained queries reach the upstreams even in a script that watches those. That changes what
	// its steps give, so only the explanations are judged.
	ThroughUpstreams bool
}

// Result is what a run showed.
type Result struct {
	Steps      []casefile.Step // The script, with the output that it gave in place of the expected one.
	Mismatches []string        // Steps whose output was not the expected one.
	Problems   []string        // Steps that could not be carried out, and repeated queries whose answer changed.
	Explained  Explained
	Log        string // Of the last server started.
}

// Failures lists all that went wrong.
func (r Result) Failures() []string { return slices.Concat(r.Mismatches, r.Problems) }

// runner is one run of one case.
type runner struct {
	Options
	Result
	c       *casefile.Case
	stage   Stage
	client  client.Client
	server  *process.Process // Nil before the first start.
	sink    tap.Sink
	started time.Time
	changed time.Time
}

// Run runs the case, and ends the server that it started.
func Run(c *casefile.Case, stage Stage, options Options) Result {
	r := &runner{Options: options, c: c, stage: stage, client: client.Client{Dial: stage.Dial, Certificate: stage.Certificate()}}
	defer r.sink.Close()
	if err := r.run(); err != nil {
		r.Problems = append(r.Problems, "  "+err.Error())
	}
	if r.server != nil {
		r.server.Kill()
		r.Log = r.server.Log()
	}
	return r.Result
}

func (r *runner) run() error {
	for _, file := range r.c.Files {
		if err := r.stage.WriteFile(file.Name, file.Text); err != nil {
			return err
		}
	}
	for _, step := range r.c.Steps {
		if err := r.check(step); err != nil {
			return fmt.Errorf("%s\n    %w", step.Line, err)
		}
	}
	return nil
}

func (r *runner) check(step casefile.Step) error {
	if r.ThroughUpstreams && step.Verb() == "metric" { // It would wait in vain.
		return nil
	}
	var (
		explained, got []string
		err            error
	)
	wait.Until(r.Patience, func() bool {
		if explained, err = r.explain(step); err == nil {
			got, err = r.do(step)
		}
		return err != nil || reply.Same(step.Want, got) && agrees(step, explained, got) || !r.mayRetry(step, got)
	})
	if err != nil {
		return err
	}
	r.judge(step, explained, got)
	r.Steps = append(r.Steps, casefile.Step{Line: step.Line, Want: got})
	if !reply.Same(step.Want, got) && !r.ThroughUpstreams {
		r.Mismatches = append(r.Mismatches, Contrast(step.Line, "want", step.Want, "got ", got))
		r.Patience = 0 // The case has failed, so let it end soon.
	}
	if step.Verb() == "query" && got[0] != reply.None && !r.counts() && !r.c.Uses("sleep") {
		return r.askAgain(step, got)
	}
	return nil
}

// counts tells whether the script's output depends on how many queries are sent.
func (r *runner) counts() bool { return r.c.Uses("asked", "metric", "upstream", "tapped") }

// mayRetry tells whether the server may just be late, and a second try would not change what later steps see.
func (r *runner) mayRetry(step casefile.Step, got []string) bool {
	switch step.Verb() {
	case "http", "metric":
		return true
	case "query", "packet", "transfer", "first":
		unheard := len(got) > 0 && got[0] == reply.None && time.Since(r.started) < r.Patience
		return unheard || !r.counts() && time.Since(r.changed) < r.Patience
	default:
		return false
	}
}

func (r *runner) askAgain(step casefile.Step, first []string) error {
	for range r.Repeat {
		time.Sleep(2 * time.Millisecond)
		again, err := r.do(step)
		if err != nil {
			return err
		}
		if !reply.SameAgain(first, again) {
			r.Problems = append(r.Problems, Contrast(step.Line, "first", first, "again", again))
			break
		}
	}
	return nil
}

// Contrast shows two outputs of a step, each under its label.
func Contrast(line, labelA string, a []string, labelB string, b []string) string {
	// Start near the first difference, where a long output would hide it.
	const shown = 12
	skip := 0
	for skip < min(len(a), len(b)) && a[skip] == b[skip] {
		skip++
	}
	skip = skip / shown * shown
	excerpt := func(lines []string) string {
		return strings.Join(lines[skip:min(len(lines), skip+shown)], "\n         ")
	}
	return fmt.Sprintf("  %s\n    %s %s\n    %s %s", line, labelA, excerpt(a), labelB, excerpt(b))
}
