// Command keeldns-operator keeps a cluster's DNS as its CoreDNS resource describes it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/channel"
	"github.com/keeldns/keeldns/internal/operator"
	"github.com/keeldns/keeldns/internal/version"
)

func main() {
	options, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	logger := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	fitRuntime()
	logger.Info("Starting", "version", version.Number)
	cluster, err := config.GetConfig()
	if err == nil {
		err = operator.Run(signals.SetupSignalHandler(), cluster, options)
	}
	if err != nil {
		logger.Error(err, "The operator ends")
		os.Exit(1)
	}
}

// parseFlags takes the kops operator's flags, under their old names too. It prints its own errors.
func parseFlags(args []string, output io.Writer) (operator.Options, error) {
	o := operator.Options{Channels: channel.BuiltIn(), ReconcileRBAC: true}
	flags := flag.NewFlagSet("keeldns-operator", flag.ContinueOnError)
	flags.SetOutput(output)
	config.RegisterFlags(flags)
	flags.StringVar(&o.Image, "image", "", "keeldns's `image`, for a resource that names none")
	flags.StringVar(&o.Registry, "private-registry", "", "the `registry` from which to pull the images of releases")
	flags.StringVar(&o.PullSecret, "image-pull-secret", "", "the `name` of a Secret in kube-system to pull images with")
	flags.Func("channel", "a `folder` of channels, in place of the built-in ones", func(dir string) (err error) {
		o.Channels, err = channel.Load(dir)
		return err
	})
	flags.Func("rbac-mode", "the `mode` for the DNS server's ClusterRole and binding: reconcile (the default) or ignore", func(mode string) error {
		if o.ReconcileRBAC = mode == "reconcile"; !o.ReconcileRBAC && mode != "ignore" {
			return errors.New("use reconcile or ignore")
		}
		return nil
	})
	flags.BoolVar(&o.LeaderElection, "leader-elect", false, "work only while holding the lease coredns-operator")
	flags.BoolVar(&o.LeaderElection, "enable-leader-election", false, "the same as --leader-elect")
	flags.StringVar(&o.LeaseNamespace, "leader-election-namespace", "", "the lease's `namespace` (default the pod's own)")
	flags.StringVar(&o.MetricsAddress, "metrics-bind-address", ":8080", "the `address` of /metrics, or 0 for none")
	flags.StringVar(&o.MetricsAddress, "metrics-addr", ":8080", "the same `address` as --metrics-bind-address")
	flags.StringVar(&o.HealthAddress, "health-probe-bind-address", ":8081", "the `address` of /healthz and /readyz, or 0 for none")
	err := flags.Parse(args)
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is not a flag", flags.Arg(0))
		fmt.Fprintln(output, err)
	}
	return o, err
}

// fitRuntime leaves part of a small memory limit to the program's own pages. GOGC and GOMEMLIMIT stand.
func fitRuntime() {
	if limit := budget.Detect().Limit; limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit * 2 / 3)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
