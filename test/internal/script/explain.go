package script

import (
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/test/internal/casefile"
	"github.com/keeldns/keeldns/test/internal/client"
	"github.com/keeldns/keeldns/test/internal/reply"
)

// Explained counts the queries that were explained before they were asked.
type Explained struct {
	// Agreed had the same answer. Stopped were followed only up to an upstream.
	Agreed, Stopped int
}

// explain comes before the query, so that the script also shows any trace that it leaves in a cache, a metric or a log.
// An upstream does see it, so a script that watches those has it stop short of that.
func (r *runner) explain(step casefile.Step) ([]string, error) {
	if !r.Explain || step.Verb() != "query" || len(step.Args()) < 2 {
		return nil, nil
	}
	endpoint := inspect.NewLocalClient(uint16(r.stage.Port(inspect.ServerPort)))
	defer endpoint.Close()
	return r.client.Explain(step.Args(), endpoint, !r.ThroughUpstreams && slices.ContainsFunc(r.c.Steps, watchesUpstreams))
}

func watchesUpstreams(step casefile.Step) bool {
	return slices.Contains([]string{"asked", "upstream", "probed"}, step.Verb()) ||
		step.Verb() == "metric" && (strings.Contains(step.Line, "_proxy_") || strings.Contains(step.Line, "_forward_"))
}

// agrees judges an explanation by the answer that was served.
func agrees(step casefile.Step, explained, served []string) bool {
	switch {
	case explained == nil, explained[0] == client.Unasked:
		return true
	case served[0] == reply.None: // A failed handshake is no part of the pipeline.
		return explained[0] == reply.None || slices.Contains(step.Args(), "tls") || slices.Contains(step.Args(), "mtls")
	}
	return reply.Same(served, explained)
}

func (r *runner) judge(step casefile.Step, explained, served []string) {
	switch {
	case explained == nil:
	case explained[0] == client.Unasked:
		r.Explained.Stopped++
	case agrees(step, explained, served):
		r.Explained.Agreed++
	default:
		r.Problems = append(r.Problems, Contrast(step.Line, "served   ", served, "explained", explained))
	}
}
