//go:build !pod

package main

import (
	"context"
	"flag"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/keeldns/keeldns/internal/install"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/terminal"
)

const installUsage = `keeldns install puts the operator and a CoreDNS resource into a cluster, and returns once a pod resolves.
The operator takes over from a CoreDNS that is there, and keeps its Corefile. Run it again to upgrade, or to change the
resource. Without -f the resource stays as it is, or has the defaults; without --image the operator's image stays.

Usage:
  keeldns install [--image REF] [-f FILE] [flags]

Examples:
  keeldns install --image registry.example/keeldns:0.3.0 --dry-run
  keeldns install --image registry.example/keeldns:0.3.0 -f dns.yaml
  keeldns install --image registry.example/keeldns:0.3.0 --context staging --timeout 5m`

// sessionFlags are those of the commands that change a cluster.
type sessionFlags struct {
	cluster kube.Flags
	options install.Options
	timeout time.Duration
}

func addSessionFlags(flags *flag.FlagSet) *sessionFlags {
	f := new(sessionFlags)
	f.cluster.Register(flags)
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "show the plan, and change nothing")
	flags.BoolVar(&f.options.Force, "force", false, "go on even where pods could be left without DNS")
	flags.DurationVar(&f.timeout, "timeout", 2*time.Minute, "how long it may take")
	return f
}

func (f *sessionFlags) run(work func(context.Context, *install.Session) error) error {
	if f.timeout <= 0 {
		return misusef("--timeout must be above 0")
	}
	client, err := f.cluster.Connect()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	return work(ctx, install.NewSession(client, terminal.For(os.Stdout), f.options))
}

func runInstall(args []string) error {
	flags := newFlags(installUsage)
	wanted, session := addInputFlags(flags), addSessionFlags(flags)
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	input, err := wanted.read()
	if err != nil {
		return err
	}
	return session.run(func(ctx context.Context, s *install.Session) error { return s.Install(ctx, input, wanted.image) })
}
