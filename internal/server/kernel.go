package server

import (
	"errors"
	"strings"

	"github.com/keeldns/keeldns/internal/config"
	"github.com/keeldns/keeldns/internal/kernel"
	"github.com/keeldns/keeldns/internal/replies"
)

// kernelTier is the server's side of the kernel table. It is nil where there is none.
type kernelTier struct {
	server *Server
	table  *kernel.Table
}

// startKernelTier comes before the first query.
func (s *Server) startKernelTier() *kernelTier {
	if len(s.options.KernelCache) == 0 {
		return nil
	}
	table, err := kernel.Open(kernel.Options{Interfaces: s.options.KernelCache, Bytes: s.options.Budget.Kernel, Log: s.log, Metrics: s.host.Metrics})
	if unavailable, ok := errors.AsType[*kernel.Unavailable](err); ok {
		s.log.Warningf("The kernel cache is not available, so sockets serve every query: %v", err)
		s.host.Metrics.Gauges("keeldns_kernel_cache_unavailable", "1 if the kernel cache was asked for and could not start.", "reason").
			WithLabelValues(string(unavailable.Reason)).Set(1)
		return nil
	}
	s.log.Infof("Kernel cache is on for %s", strings.Join(s.options.KernelCache, ", "))
	s.engine.Mirror, s.host.Metrics.Settle = table, table.Settle
	return &kernelTier{s, table}
}

// forget ends all that the previous Corefile said. It comes once the listeners have switched to the next.
func (k *kernelTier) forget(servers []*config.Server) {
	if k == nil {
		return
	}
	byPort := map[uint16][]*replies.Service{}
	for i, server := range servers {
		if server.Scheme == "dns" {
			byPort[server.Port] = append(byPort[server.Port], k.server.current.services[i])
		}
	}
	k.table.Serve(byPort)
}

// close comes after the lameduck time, before the sockets close.
func (k *kernelTier) close() {
	if k != nil {
		k.table.Close()
	}
}
