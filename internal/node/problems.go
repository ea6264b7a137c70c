package node

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
)

// problem is a value of the errortype label, which are node-cache's.
type problem string

const (
	rulesProblem     problem = "iptables"
	lockProblem      problem = "iptables_lock" // Alerts name it. nftables has no lock to fail on.
	linkAddProblem   problem = "interface_add"
	linkCheckProblem problem = "interface_check"
	configProblem    problem = "configmap"
)

// problems counts every failure of recurring work, and logs those that are news.
type problems struct {
	log    logging.Logger
	counts *metrics.Counters

	mu   sync.Mutex
	last map[problem]string
}

func newProblems(log logging.Logger, registry *metrics.Registry) *problems {
	p := &problems{log: log, last: map[problem]string{}, counts: registry.Counters("coredns_nodecache_setup_errors_total",
		"Failures to set up the link or the rules, or to read the kube-dns ConfigMap.", "errortype")}
	for _, kind := range []problem{rulesProblem, lockProblem, linkAddProblem, linkCheckProblem, configProblem} {
		p.counts.With(string(kind))
	}
	return p
}

// report takes the outcome of some work, which is nil for success.
func (p *problems) report(kind problem, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		delete(p.last, kind)
		return
	}
	if p.counts.With(string(kind)).Inc(); p.last[kind] != err.Error() {
		p.last[kind] = err.Error()
		p.log.Errorf("%v", err)
	}
}

// withAdvice explains an error from the kernel.
func withAdvice(err error) error {
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w; the agent needs the capability NET_ADMIN", err)
	}
	return err
}
