//go:build !pod

package main

import (
	"context"
	"flag"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keeldns/keeldns/internal/fleet"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/kube"
)

// reachFlags say which servers explain and top look into.
type reachFlags struct {
	cluster     kube.Flags
	local       bool
	inspectPort uint16
}

func addReachFlags(flags *flag.FlagSet) *reachFlags {
	f := &reachFlags{inspectPort: inspect.ServerPort}
	f.cluster.Register(flags)
	flags.BoolVar(&f.local, "local", false, "look into a server on this machine, such as keeldns demo, in place of a cluster")
	flags.Func(inspect.PortFlag, fmt.Sprintf("with -local: that server's `port` (default %d; a node agent has %d)", inspect.ServerPort, inspect.AgentPort),
		portFlag(&f.inspectPort))
	return f
}

func (f *reachFlags) check(flags *flag.FlagSet) error {
	if f.local {
		return refuseFlags(flags, "does not go with -local", "kubeconfig", "context")
	}
	return refuseFlags(flags, "goes only with -local", inspect.PortFlag)
}

// connect returns nil with -local.
func (f *reachFlags) connect() (*kube.Client, error) {
	if f.local {
		return nil, nil
	}
	return f.cluster.Connect()
}

func (f *reachFlags) find(ctx context.Context, client *kube.Client) (*fleet.Fleet, error) {
	if f.local {
		return fleet.Local(f.inspectPort), nil
	}
	return fleet.Find(ctx, client)
}

func checkNamespace(name string) error {
	if validation.IsDNS1123Label(name) != nil {
		return fmt.Errorf("%q is not a namespace's name", name)
	}
	return nil
}

// refuseFlags returns an error for the first of the flags that was given.
func refuseFlags(flags *flag.FlagSet, why string, names ...string) error {
	for _, name := range names {
		if isSet(flags, name) {
			return fmt.Errorf("-%s %s", name, why)
		}
	}
	return nil
}

func isSet(flags *flag.FlagSet, name string) (set bool) {
	flags.Visit(func(f *flag.Flag) { set = set || f.Name == name })
	return set
}
