//go:build !pod

package main

import (
	"context"

	"github.com/keeldns/keeldns/internal/install"
)

const uninstallUsage = `keeldns uninstall brings back the DNS that the operator took over, takes the node agents and their rules off the
nodes, and removes the operator. If there was no DNS before, the replicas are left serving.
It refuses while kubelets send pods to the node agents' own address.

Usage:
  keeldns uninstall [flags]

Examples:
  keeldns uninstall --dry-run
  keeldns uninstall --context staging --timeout 5m`

func runUninstall(args []string) error {
	flags := newFlags(uninstallUsage)
	session := addSessionFlags(flags)
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	return session.run(func(ctx context.Context, s *install.Session) error { return s.Uninstall(ctx) })
}
