package check

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/textfile"
)

// StandIn is the pod that would serve an input's Corefile, as a corefile.Source.
type StandIn struct {
	*pod
	// Corefile is its path there.
	Corefile string
	// Port is for server blocks that name none.
	Port uint16
}

// Open checks an input that has one Corefile, for a caller that goes on to build it. Files beside it are looked for in
// dir, unless that is empty.
func Open(name, dir string, input io.Reader, options Options) (*StandIn, error) {
	content, err := textfile.Decode(input, name, corefile.MaxSize)
	if err != nil {
		return nil, err
	}
	var beside volume = keys{}
	if dir != "" {
		beside = folder(filepath.Clean(dir))
	}
	if result := read(name, strings.NewReader(content), beside, options); !result.OK {
		return nil, errors.New(strings.TrimSpace(result.String()))
	}
	subjects := subjectsOf(&text{file: name, content: content}, beside, new(corefile.Report))
	if len(subjects) != 1 {
		return nil, fmt.Errorf("%s has %d Corefiles, and must have one", name, len(subjects))
	}
	return &StandIn{newPod(subjects[0], options), subjects[0].name, options.Port}, nil
}

// Read implements corefile.Source.
func (s *StandIn) Read(path string, limit int) (string, error) {
	if path == s.Corefile {
		return s.found[path].content, nil
	}
	return s.pod.Read(path, limit)
}

// Adapt must be given the server blocks once they are parsed, and before they are checked.
func (s *StandIn) Adapt(blocks []corefile.Block) {
	replaceInterfaces(blocks, new(corefile.Report))
	s.importing = false
}

// Locate returns where the user wrote a line of one of the pod's files.
func (s *StandIn) Locate(at corefile.Pos) corefile.Pos {
	if t := s.found[at.File]; t != nil {
		return t.pos(at.Line)
	}
	return at
}
