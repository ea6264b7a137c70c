package check

import (
	"slices"

	"github.com/keeldns/keeldns/internal/corefile"
)

// probe is one of the kubelet's, with the directive that answers it.
type probe struct {
	directive string
	// field is its name in a pod and in the chart's values.
	field   string
	without string
}

func allProbes() []probe {
	return []probe{
		{"health", "livenessProbe", "a liveness probe fails and the kubelet restarts the pod again and again"},
		{"ready", "readinessProbe", "a readiness probe fails and the pod never gets queries"},
	}
}

func warnOfProbes(at corefile.Pos, blocks []corefile.Block, probes []probe, report *corefile.Report) {
	for _, p := range probes {
		// A slip for it has an error of its own.
		answers := func(d corefile.Directive) bool {
			return corefile.Nearest(d.Name, []string{p.directive}) != ""
		}
		if !slices.ContainsFunc(blocks, func(b corefile.Block) bool { return slices.ContainsFunc(b.Directives, answers) }) {
			report.Warnf(at, "no server block has %q, so %s", p.directive, p.without).Hint("add the line %q to one", p.directive)
		}
	}
}
