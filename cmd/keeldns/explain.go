//go:build !pod

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/check"
	"github.com/keeldns/keeldns/internal/explain"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/terminal"
)

const explainUsage = `keeldns explain shows why a name gets its answer: the search path, each rule that touches the query, and the
Service or upstream behind it. It asks a cluster's own DNS pods, or with -conf builds a Corefile here.

Usage:
  keeldns explain [flags] NAME [TYPE]

Examples:
  keeldns explain web -n shop                    as any pod in shop would ask
  keeldns explain example.com --pod shop/web-0   with this pod's address, node and dnsConfig
  keeldns explain 10.96.0.1                      a reverse look-up
  keeldns explain web.shop -conf Corefile -objects manifests/ --expect 10.96.1.1

Exit status:
  0  the look-up was explained, whatever its answer, and each --expect is met
  1  it could not be explained
  2  the command line is wrong
  3  an --expect is not met`

// unmetExpectation is the exit status that tells a wrong answer from a failure to get one.
const unmetExpectation exitStatus = 3

// explainFlags is the command line of explain.
type explainFlags struct {
	*reachFlags
	client       explain.Client
	ndots        int
	port         uint16
	tcp, all     bool
	expectations []string
	server       string
	noUpstream   bool

	conf    string
	pod     check.Options
	offline explain.Offline
}

func addExplainFlags(flags *flag.FlagSet) *explainFlags {
	f := &explainFlags{reachFlags: addReachFlags(flags), pod: check.Options{Port: 53, Env: map[string]string{}}}
	flags.StringVar(&f.client.Namespace, "namespace", "default", "the asking pod's `namespace`")
	flags.StringVar(&f.client.Namespace, "n", "default", "short for -`namespace`")
	flags.StringVar(&f.client.Pod, "pod", "", "ask as this pod of the cluster does, by `[NAMESPACE/]NAME`")
	flags.TextVar(&f.client.Address, "from", netip.Addr{}, "the asking pod's `address` (default that of a pod in the namespace, or "+somePod+")")
	flags.IntVar(&f.ndots, "ndots", explain.DefaultNdots, "the resolver's ndots option, a `number` up to 15")
	flags.Func("search", "one more `domain` for the search path", func(text string) error {
		domain, err := explain.ParseName(text)
		f.client.Search = append(f.client.Search, domain)
		return err
	})
	flags.BoolVar(&f.tcp, "tcp", false, "ask over TCP")
	flags.Func("port", "the Corefile's `port` to ask at (default 53, or else its first)", portFlag(&f.port))
	flags.BoolVar(&f.all, "all", false, "follow each query of the search, and not only the one that decides")
	flags.Func("expect", "fail unless the answer has this `value`: a record's data, NXDOMAIN, NODATA, FORWARDED, ...",
		listFlag(&f.expectations))
	flags.StringVar(&f.server, "server", "", "ask only this DNS `pod`")
	flags.BoolVar(&f.noUpstream, "no-upstream", false, "stop a query where it would leave the cluster")

	flags.StringVar(&f.conf, "conf", "", "work offline on the Corefile, ConfigMap or Helm values at this `path`, or - for standard input")
	flags.StringVar(&f.offline.Objects, "objects", "", "with -conf: the cluster's manifests, at this `path`")
	flags.BoolVar(&f.offline.AskUpstreams, "ask-upstreams", false, "with -conf: send queries to the upstreams from this machine")
	flags.Func("env", "with -conf: a variable of the server's pod, as `NAME[=VALUE]`", envFlag(f.pod.Env))
	flags.Func("mount", "with -conf: a file or folder of the server's pod, as `PATH=COPY`", mountFlag(&f.pod.Mounts))
	return f
}

// somePod is an address in kubeadm's usual range for pods.
const somePod = "10.244.0.2"

func runExplain(args []string) error {
	flags := newFlags(explainUsage)
	f, asJSON := addExplainFlags(flags), jsonFlag(flags)
	words, err := parseMixed(flags, args)
	if err != nil {
		return err
	}
	if len(words) == 0 || len(words) > 2 {
		return misusef("give one name, and perhaps a type")
	}
	lookup, err := explain.ParseQuestion(words[0], strings.Join(words[1:], ""))
	if err = cmp.Or(err, f.check(flags)); err != nil {
		return usageError{err}
	}
	ctx := context.Background()
	route, end, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer end()
	f.apply(flags, &lookup, &route)
	result, err := route.Explain(ctx, lookup)
	if err != nil {
		return err
	}
	if !*asJSON {
		result.Print(terminal.For(os.Stdout), f.all)
	} else if err := printJSON(result); err != nil {
		return err
	}
	if unmet := result.Unmet(f.expectations); unmet != nil {
		terminal.For(os.Stderr).Line(terminal.Red.Of("%s %s: %v", result.Name, result.Type, unmet))
		return unmetExpectation
	}
	return nil
}

func (f *explainFlags) check(flags *flag.FlagSet) error {
	if namespace, name, qualified := strings.Cut(f.client.Pod, "/"); qualified {
		if namespace != f.client.Namespace && (isSet(flags, "n") || isSet(flags, "namespace")) {
			return fmt.Errorf("-pod names the namespace %q, and -namespace %q", namespace, f.client.Namespace)
		}
		f.client.Namespace, f.client.Pod = namespace, name
	}
	switch err := checkNamespace(f.client.Namespace); {
	case err != nil:
		return err
	case isSet(flags, "pod") && f.client.Pod == "":
		return errors.New("-pod needs a pod's name")
	case isSet(flags, "server") && f.server == "":
		return errors.New("-server needs a pod's name")
	case isSet(flags, "conf") && f.conf == "": // An unset variable in a script must not test the live cluster.
		return errors.New("-conf needs a path")
	case f.ndots < 0 || f.ndots > explain.MaxNdots:
		return fmt.Errorf("-ndots must lie between 0 and %d", explain.MaxNdots)
	case f.conf != "":
		return refuseFlags(flags, "does not go with -conf", "pod", "server", "no-upstream", "local", "inspect.port", "kubeconfig", "context")
	case f.local:
		if err := refuseFlags(flags, "does not go with -local", "pod", "server"); err != nil {
			return err
		}
	}
	return cmp.Or(refuseFlags(flags, "goes only with -conf", "objects", "ask-upstreams", "env", "mount"), f.reachFlags.check(flags))
}

func (f *explainFlags) open(ctx context.Context) (route explain.Route, end func(), err error) {
	if f.client.Ndots = explain.DefaultNdots; f.conf != "" {
		return f.openOffline()
	}
	client, err := f.connect()
	if err != nil {
		return route, nil, err
	}
	live := explain.Live{Server: f.server, Warn: func(err error) {
		terminal.For(os.Stderr).Line(terminal.Yellow.Of("The way is incomplete: %s", strings.ReplaceAll(err.Error(), "\n", "; ")))
	}}
	if client != nil {
		if live.Node, err = f.client.Impersonate(ctx, client); err != nil {
			return route, nil, err
		}
		live.Nameserver = f.client.Nameserver
	}
	if live.Fleet, err = f.find(ctx, client); err != nil {
		return route, nil, err
	}
	return live.Open(ctx)
}

func (f *explainFlags) openOffline() (route explain.Route, end func(), err error) {
	const resolvConf = "/etc/resolv.conf"
	if i := slices.IndexFunc(f.pod.Mounts, func(m check.Mount) bool { return m.Local == "" }); i >= 0 {
		return route, nil, misusef("explain reads the files, so give -mount a copy: %s=COPY", f.pod.Mounts[i].Path)
	}
	if f.offline.AskUpstreams { // A -mount of the user's comes later, and counts over this one.
		f.pod.Mounts = slices.Insert(f.pod.Mounts, 0, check.Mount{Path: resolvConf, Local: resolvConf})
	}
	name, dir, input := "stdin", "", os.Stdin
	if f.conf != "-" {
		if input, err = os.Open(f.conf); err != nil {
			return route, nil, err
		}
		defer input.Close()
		name, dir = f.conf, filepath.Dir(f.conf)
	}
	if f.offline.Pod, err = check.Open(name, dir, input, f.pod); err != nil {
		return route, nil, err
	}
	f.offline.Warn = func(err error) { terminal.For(os.Stderr).Line(terminal.Yellow.Of("Warning: %v", err)) }
	return f.offline.Open()
}

// apply lets the flags count over what the cluster has said.
func (f *explainFlags) apply(flags *flag.FlagSet, lookup *explain.Lookup, route *explain.Route) {
	lookup.Client, lookup.NoUpstream = f.client, f.noUpstream
	lookup.Client.Address = cmp.Or(f.client.Address, netip.MustParseAddr(somePod))
	route.Entry.Port = cmp.Or(f.port, route.Entry.Port)
	if isSet(flags, "ndots") {
		lookup.Client.Ndots = f.ndots
	}
	if f.tcp {
		lookup.Transport = pipeline.TCP
	}
}
