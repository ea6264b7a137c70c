//go:build !pod

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/doctor"
	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/terminal"
)

const doctorUsage = `keeldns doctor checks a live cluster's DNS, on keeldns or on CoreDNS, and gives a fix for each finding.
It changes nothing. It reads objects and logs, and asks the replicas a few questions through the API server.

Usage:
  keeldns doctor [flags]

Examples:
  keeldns doctor
  keeldns doctor --context production --skip kubelets
  keeldns doctor -o json | jq -r '.checks[].findings[]?.problem'

Checks:
  replicas   every replica is ready
  spread     there are two or more, and they share no node
  budget     one PodDisruptionBudget selects them, and lets a drain end
  service    port 53 has UDP and TCP
  kubelets   each --cluster-dns and --cluster-domain is served
  agents     each node has its agent, where agents are installed
  corefile   the next restart would take the Corefile
  loop       no upstream sends questions back
  upstreams  every upstream answers
  answers    the replicas agree with the API server
  memory     the limit is enough for this cluster
  operator   it holds no change back

Exit status:
  0  every check was made, and found nothing
  1  something was found
  2  the command line is wrong
  3  nothing was found, but not everything could be checked, or the cluster could not be found`

// statusIncomplete tells "could not look" from "looked, and found a fault".
const statusIncomplete = exitStatus(3)

func runDoctor(args []string) error {
	var (
		flags   = newFlags(doctorUsage)
		asJSON  = jsonFlag(flags)
		pods    = flags.Int("pods", 20, "the most replicas, and the most node agents, to look into")
		timeout = flags.Duration("timeout", time.Minute, "how long to look; what is left then counts as unchecked")
		cluster kube.Flags
		options doctor.Options
	)
	cluster.Register(flags)
	flags.Func("skip", "`checks` to leave out, with commas between them", skipFlag(&options.Skip))
	switch err := parseFlags(flags, args); {
	case err != nil:
		return err
	case *pods < 1:
		return misusef("--pods must be 1 or more")
	case *timeout <= 0:
		return misusef("--timeout must be more than 0")
	}
	options.KubectlFlags = cluster.Args()

	ctx, cancel := context.WithTimeoutCause(context.Background(), *timeout, fmt.Errorf("--timeout, %s, has passed", *timeout))
	defer cancel()
	report, err := examine(ctx, cluster, options, *pods)
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			terminal.For(os.Stderr).Linef("%s", strings.TrimSuffix(line, "\n"))
		}
		return statusIncomplete
	}
	if !*asJSON {
		report.Print(terminal.For(os.Stdout))
	} else if err := printJSON(report); err != nil {
		return err
	}
	switch {
	case report.Has(doctor.Failed):
		return errReported
	case report.Has(doctor.Incomplete):
		return statusIncomplete
	}
	return nil
}

func skipFlag(skip *[]doctor.Check) func(string) error {
	return func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			check := doctor.Check(strings.ToLower(strings.TrimSpace(name)))
			if !slices.Contains(doctor.Checks(), check) {
				return fmt.Errorf("there is no check %q", name)
			}
			*skip = append(*skip, check)
		}
		return nil
	}
}

func examine(ctx context.Context, cluster kube.Flags, options doctor.Options, pods int) (doctor.Report, error) {
	client, err := cluster.Connect()
	if err != nil {
		return doctor.Report{}, err
	}
	seen, err := facts.Gather(ctx, client, options.Needs(pods))
	if err != nil {
		return doctor.Report{}, err
	}
	report := doctor.Judge(seen, options)
	report.Cluster = client.Host()
	return report, nil
}
