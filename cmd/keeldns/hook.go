package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/keeldns/keeldns/internal/hook"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/server"
)

const hookUsage = `keeldns hook is what the Helm chart runs in its pods. It changes with the chart: do not script against it.

Usage:
  keeldns hook trial [flags] NAME...    check a Corefile, serve it here, and resolve the names with it
  keeldns hook verify [flags] NAME...   wait for rollouts, and then for the names
  keeldns hook handover [flags]         wait until this replica's Service can do without it
  keeldns hook unlist [flags] POD...    take CoreDNS's pods out of their Service as they are told to end`

func runHook(args []string) error {
	steps := map[string]command{"trial": runTrial, "verify": runVerify, "handover": runHandover, "unlist": runUnlist}
	if len(args) == 0 || steps[args[0]] == nil {
		return cmp.Or(parse(newFlags(hookUsage), args), misusef("name a step: trial, verify, handover or unlist"))
	}
	return steps[args[0]](args[1:])
}

// runJob reads the flags that all of the chart's Jobs have, and runs one within its time.
func runJob(flags *flag.FlagSet, args []string, work func(context.Context, *lookupFlags, []string) error) error {
	f := addLookupFlags(flags)
	job := flags.String("job", "", "put a failure into the status of the Job of this `name`")
	names, err := parseMixed(flags, args)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), f.timeout)
	defer cancel()
	if err = work(ctx, f, names); err != nil && *job != "" {
		err = errors.Join(err, hook.InPod().FailJob(context.Background(), *job, err))
	}
	return err
}

func runTrial(args []string) error {
	var (
		flags   = newFlags(hookUsage)
		trial   = hook.Trial{Log: os.Stdout, Environment: os.Environ()}
		port    = uint16(53)
		service = flags.String("service", "", "the `name` of the Service that serves now")
		ports   = flags.String("add-ports", "", "after a good trial, give the Service these ports, in `JSON`")
	)
	flags.StringVar(&trial.Corefile, "conf", "", "the Corefile's `path`")
	flags.Func("service-port", "the Service's `port` (default 53)", portFlag(&port))
	flags.Func("keep", "a `name` that must fare no worse than it does at the Service", listFlag(&trial.Keep))
	flags.Func("probe", "a `PORT/PATH` that the kubelet will ask for", listFlag(&trial.Probes))
	return runJob(flags, args, func(ctx context.Context, f *lookupFlags, names []string) (err error) {
		if trial.Lookup, err = f.lookup(names); err != nil {
			return err
		}
		trial.Serving = netip.AddrPortFrom(hook.ServiceAddress(os.Getenv, *service), port)
		options := server.Options{Port: 53, Quiet: true, Output: logging.NewOutput(os.Stdout)}
		defer options.Output.Flush()
		tuneRuntime(&options)
		if err := trial.Run(ctx, options); err != nil || *ports == "" {
			return err
		}
		return hook.InPod().AddPorts(context.Background(), *service, []byte(*ports))
	})
}

func runVerify(args []string) error {
	var rollouts []string
	flags := newFlags(hookUsage)
	flags.Func("rollout", "first wait for this `KIND/NAME`: a deployment, daemonset or coredns", listFlag(&rollouts))
	return runJob(flags, args, func(ctx context.Context, f *lookupFlags, names []string) error {
		for _, workload := range rollouts {
			if err := hook.InPod().AwaitRollout(ctx, workload); err != nil {
				return err
			}
			fmt.Println(workload, "has rolled out")
		}
		return f.await(ctx, names)
	})
}

func runHandover(args []string) error {
	var (
		flags   = newFlags(hookUsage)
		service = flags.String("service", "", "the `name` of the replica's Service")
		timeout = flags.Duration("timeout", time.Minute, "the longest wait")
	)
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	pod, err := os.Hostname()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	defer cancel()
	hook.InPod().AwaitHandover(ctx, *service, pod)
	return nil
}

func runUnlist(args []string) error {
	var labels []string
	flags := newFlags(hookUsage)
	flags.Func("label", "the `key` of a label that the Service selects", listFlag(&labels))
	return runJob(flags, args, func(ctx context.Context, _ *lookupFlags, pods []string) error {
		api, results := hook.InPod(), make(chan error)
		for _, pod := range pods {
			go func() { results <- api.Unlist(ctx, pod, labels) }()
		}
		var err error
		for range pods {
			err = errors.Join(err, <-results)
		}
		return err
	})
}
