//go:build !pod

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/keeldns/keeldns/internal/fleet"
	"github.com/keeldns/keeldns/internal/terminal"
	"github.com/keeldns/keeldns/internal/top"
)

const topUsage = `keeldns top shows who asks a cluster's DNS for what: the busiest workloads, names, failures and upstreams, across
the replicas and node agents. The servers count only while somebody is watching.

Usage:
  keeldns top [flags]

Examples:
  keeldns top                     a live view; q quits, g groups, p pauses
  keeldns top -n shop --by owner  the Deployments and the like of one namespace
  keeldns top --once              three seconds' worth, as text
  keeldns top -o json | jq '.workloads[0]'

Exit status:
  0  some server was watched; warnings name any that were not
  1  none could be
  2  the command line is wrong`

const (
	liveWindow, onceWindow = 10 * time.Second, 3 * time.Second
	maxWindow              = time.Minute
	// liveRows is more than any screen has, and onceRows fills about one.
	liveRows, onceRows = 200, 10
)

// topFlags is the command line of top.
type topFlags struct {
	*reachFlags
	options top.Options
	view    top.View
	once    bool
}

func addTopFlags(flags *flag.FlagSet) *topFlags {
	f := &topFlags{reachFlags: addReachFlags(flags), view: top.View{Grouping: top.ByPod}}
	flags.StringVar(&f.view.Namespace, "namespace", "", "show only the pods of this `namespace`")
	flags.StringVar(&f.view.Namespace, "n", "", "short for -`namespace`")
	flags.Func("by", "group the clients by `pod`, owner or namespace (default pod)", func(text string) error {
		if f.view.Grouping = top.Grouping(text); !slices.Contains(top.Groupings(), f.view.Grouping) {
			return errors.New("use pod, owner or namespace")
		}
		return nil
	})
	flags.BoolVar(&f.once, "once", false, "print one report and exit, as with -o json or without a terminal")
	flags.DurationVar(&f.options.Window, "window", 0, "the `time` that a report covers, from 1s to 1m (default 10s, or 3s with -once)")
	flags.IntVar(&f.view.Limit, "limit", 0, "the most `rows` in each list (default what fits, or 10 with -once)")
	flags.StringVar(&f.options.Node, "node", "", "of the node agents, watch only the one on this `node`")
	flags.IntVar(&f.options.MaxAgents, "max-agents", 1000, "watch at most this `number` of node agents")
	return f
}

func (f *topFlags) check(flags *flag.FlagSet) error {
	switch window := f.options.Window; {
	case isSet(flags, "window") && (window < time.Second || window > maxWindow || window%time.Second != 0):
		return errors.New("-window must be whole seconds, from 1s to 1m")
	case isSet(flags, "limit") && f.view.Limit < 1:
		return errors.New("-limit must be 1 or more")
	case f.options.MaxAgents < 0:
		return errors.New("-max-agents must be 0 or more")
	case f.local:
		return cmp.Or(refuseFlags(flags, "does not go with -local", "namespace", "n", "by", "node", "max-agents"), f.reachFlags.check(flags))
	}
	return cmp.Or(checkNamespace(cmp.Or(f.view.Namespace, "default")), f.reachFlags.check(flags))
}

func runTop(args []string) (err error) {
	flags := newFlags(topUsage)
	f, asJSON := addTopFlags(flags), jsonFlag(flags)
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if err := f.check(flags); err != nil {
		return usageError{err}
	}
	window, rows := liveWindow, liveRows
	if f.once = f.once || *asJSON || !terminal.Is(os.Stdout); f.once {
		window, rows = onceWindow, onceRows
	}
	f.options.Window, f.options.Namespace, f.view.Limit = cmp.Or(f.options.Window, window), f.view.Namespace, cmp.Or(f.view.Limit, rows)
	if f.options.Cluster, err = f.connect(); err != nil {
		return err
	}
	f.options.Find = func(ctx context.Context) (*fleet.Fleet, error) { return f.find(ctx, f.options.Cluster) }

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	watch, err := top.Start(ctx, f.options)
	if err != nil {
		return err
	}
	if !f.once {
		return watch.Show(ctx, os.Stdin, os.Stdout, f.view)
	}
	if err := watch.Fill(ctx); err != nil {
		return err
	}
	if *asJSON {
		return printJSON(watch.Report(f.view))
	}
	width, _, _ := term.GetSize(int(os.Stdout.Fd())) // Without a terminal nothing is cut.
	watch.Report(f.view).Print(terminal.For(os.Stdout), f.view.Grouping, top.Size{Width: width}, "")
	return nil
}
