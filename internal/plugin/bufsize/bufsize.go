// Package bufsize caps the EDNS buffer size of queries, so that replies need not be fragmented.
package bufsize

import (
	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// defaultSize fits the smallest MTU of IPv6.
const defaultSize = 1232

// Directive returns the bufsize directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "bufsize", Repeats: true, Parse: parse}
}

func parse(s *plugin.Setup) plugin.Builder {
	line, size := s.Line(), uint16(defaultSize)
	if line.More() {
		size = uint16(line.Int("the size", dns.MinMsgSize, dns.DefaultMsgSize))
	}
	for _, again := range s.Lines[1:] {
		again.Rest()
		again.Warnf("only the one at %s counts", line.Pos).Hint("keep one of the two")
	}
	return func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return pipeline.HandlerFunc(func(q *pipeline.Query) *pipeline.Answer {
			q.UDPSize = min(q.UDPSize, size)
			return next.Serve(q)
		}), nil
	}
}
