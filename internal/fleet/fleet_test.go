package fleet

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/survey"
)

func TestWhyAServerCannotBeOpened(t *testing.T) {
	absent := &inspect.Absent{Port: inspect.ServerPort}
	for name, c := range map[string]struct {
		program survey.Server
		err     error
		want    string
	}{
		"CoreDNS":              {survey.CoreDNS, absent, "it seems to run coredns, which has no way to look inside; keeldns install"},
		"node-cache":           {survey.NodeCache, absent, "it seems to run node-cache"},
		"keeldns, starting":    {survey.Keeldns, absent, "no keeldns listens on port 19153"},
		"on a node that hangs": {survey.CoreDNS, fmt.Errorf("reaching pod: %w", context.DeadlineExceeded), "it does not answer"},
	} {
		t.Run(name, func(t *testing.T) {
			s := Server{program: c.program, connect: func(context.Context) (*inspect.Client, func(), error) { return nil, nil, c.err }}
			if _, err := s.Open(t.Context()); err == nil || !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
