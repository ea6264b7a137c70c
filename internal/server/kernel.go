package server

import "github.com/keeldns/keeldns/internal/config"

// kernelTier is the server's side of the kernel table.
type kernelTier struct{}

// startKernelTier comes before the first query, and before the Budget is divided.
func (s *Server) startKernelTier() *kernelTier { return nil }

// forget ends all that the previous Corefile said. It comes once the listeners have switched to the next.
func (*kernelTier) forget(servers []*config.Server) {}

// close comes after the lameduck time, before the sockets close.
func (*kernelTier) close() {}
