package server

import (
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/statefile"
)

type digest [sha512.Size]byte

// reading is the Corefile as it was at one moment.
type reading struct {
	blocks []corefile.Block
	report *corefile.Report
	// digest covers what the Corefile says, and not its comments or layout.
	digest digest
	// recording is nil for a reading that came from the state folder.
	recording *recording
}

func (s *Server) read(source corefile.Source) *reading {
	path, sum := s.options.Corefile, sha512.New()
	recorder := &recorder{source, recording{Path: path, Files: map[string]string{}, Globs: map[string][]string{}}}
	r := &reading{report: new(corefile.Report), recording: &recorder.recording}
	if text, err := recorder.Read(path, corefile.MaxSize); err != nil {
		r.report.Errorf(corefile.Pos{File: path}, "%v", err)
	} else {
		r.blocks = corefile.Parse(path, text, recorder, r.report)
	}
	if s.options.Adapt != nil {
		r.blocks = s.options.Adapt(r.blocks)
	}
	for _, block := range r.blocks {
		fmt.Fprintf(sum, "%q", block.Keys)
		hashDirectives(sum, block.Directives)
	}
	fmt.Fprint(sum, r.report.Err())
	sum.Sum(r.digest[:0])
	return r
}

func hashDirectives(sum io.Writer, directives []corefile.Directive) {
	for _, d := range directives {
		fmt.Fprintf(sum, "%q%q%t{", d.Name, d.Args, d.Inline)
		hashDirectives(sum, d.Block)
		fmt.Fprint(sum, "}")
	}
}

// recording is a Corefile with all that it imports. As JSON it is the last good Corefile in the state folder.
type recording struct {
	Path  string              `json:"path"`
	Files map[string]string   `json:"files"`
	Globs map[string][]string `json:"globs"`
}

var lastGoodFormat = statefile.Format{Name: "corefile", Version: 1}

type recorder struct {
	corefile.Source
	recording
}

func (r *recorder) Read(path string, limit int) (text string, err error) {
	if text, err = r.Source.Read(path, limit); err == nil {
		r.Files[path] = text
	}
	return text, err
}

func (r *recorder) Glob(pattern string) (paths []string, err error) {
	paths, err = r.Source.Glob(pattern)
	r.Globs[pattern] = paths
	return paths, err
}

// player gives a recording's files, but today's environment, in which a pod's own address may have changed.
type player struct {
	corefile.Source
	recording
}

func (p *player) Read(path string, _ int) (string, error) {
	if text, ok := p.Files[path]; ok {
		return text, nil
	}
	return "", &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
}

func (p *player) Glob(pattern string) ([]string, error) { return p.Globs[pattern], nil }

func (s *Server) lastGoodPath() string { return filepath.Join(s.options.StateDir, "corefile.state") }

func (s *Server) saveLastGood(r *reading) {
	if s.options.StateDir == "" || r.recording == nil {
		return
	}
	s.meters.onLastGood.Set(0)
	err := statefile.Write(s.lastGoodPath(), lastGoodFormat, func(w io.Writer) error { return json.NewEncoder(w).Encode(r.recording) })
	if err != nil {
		s.log.Warningf("Cannot save the Corefile, so a restart has nothing to fall back on: %v", err)
	}
}

// fallBack serves the last good Corefile because of the given error, which it returns if it cannot.
func (s *Server) fallBack(cause error) error {
	path, saved := s.lastGoodPath(), &player{Source: s.options.Source}
	when, err := statefile.Read(path, lastGoodFormat, func(r io.Reader) error { return json.NewDecoder(r).Decode(&saved.recording) })
	if errors.Is(err, fs.ErrNotExist) {
		return cause
	}
	if err == nil && saved.Path != s.options.Corefile {
		err = fmt.Errorf("%s was saved for another Corefile, %s", path, saved.Path)
	}
	if err != nil {
		aside, _ := statefile.SetAside(path) // If it stays, the next start says the same.
		s.log.Warningf("Cannot use the last good Corefile, which is set aside as %s: %v", aside, err)
		return cause
	}
	text := s.read(saved)
	text.recording = nil
	text.digest = s.tried // So that the watch does not take the wrong Corefile for a change.
	if err := s.apply(text); err != nil {
		s.log.Warningf("The last good Corefile does not work either: %v", err)
		return cause
	}
	s.meters.onLastGood.Set(1)
	s.logErrors(cause)
	s.log.Errorf("Serving the last good Corefile instead, saved at %s", when.UTC().Format("2006-01-02 15:04:05 UTC"))
	return nil
}

func (s *Server) logErrors(err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		s.log.Errorf("%s", line)
	}
}
