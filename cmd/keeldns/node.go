package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/node"
	"github.com/keeldns/keeldns/internal/server"
)

const nodeUsage = `keeldns node is the resolver on each node. It takes the place, and the flags, of NodeLocal DNSCache's node-cache.

Usage:
  keeldns node -localip ADDRESS,... [flags]    serve
  keeldns node -ready -pidfile PATH            exit with 0 once the agent that writes this file is ready
  keeldns node -cleanup [-stay]                remove the link and the rules from this machine`

// nodeCores is more than the pods of one node can keep busy. Each further one would cost memory on every node.
const nodeCores = 2

// calledAsNode reports whether a command line without a command is node-cache's, whose manifest gives only arguments.
func calledAsNode(args []string) bool {
	return filepath.Base(os.Args[0]) == "node-cache" || slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "-localip" || name == "--localip"
	})
}

func runNode(args []string) error {
	var (
		flags   = newFlags(nodeUsage)
		common  = addServerFlags(flags, inspect.AgentPort)
		options = node.AddFlags(flags)
		ready   = flags.Bool("ready", false, "only check that -pidfile has been written")
		cleanUp = flags.Bool("cleanup", false, "only remove the link and the rules")
		stay    = flags.Bool("stay", false, "after -cleanup, write -pidfile and wait for a signal, as a DaemonSet must")
	)
	flags.Lookup("conf").Usage = "the `path` that the rendered Corefile goes by; it is read if there is no template (default \"/etc/Corefile\")"
	flags.Lookup("pidfile").Usage = "write the process ID to this `path` once the addresses and rules work"
	if err := parseFlags(flags, args); err != nil || common.printedInfo() {
		return err
	}
	options.Corefile, options.Port = cmp.Or(common.conf, options.Corefile), common.options.Port
	file := pidFile(common.pidFile)
	// Two agents share their ports while one takes over, so only a file in its own container can tell that the new one is
	// ready. The server would write it before the rules are in place.
	common.pidFile = ""
	switch {
	case *stay && !*cleanUp:
		return misusef("-stay goes only with -cleanup")
	case *ready && file == "":
		return misusef("-ready needs -pidfile")
	case *ready:
		return file.check()
	case *cleanUp:
		return cleanUpNode(options, file, *stay)
	}
	return serveNode(common, options, file)
}

func serveNode(common *serverFlags, options *node.Options, file pidFile) error {
	file.remove() // A container that was killed leaves it behind.
	defer file.remove()
	output := logging.NewOutput(os.Stdout)
	defer output.Flush()
	agent, err := node.New(options, corefile.System{}, output.Logger())
	if err != nil {
		return err
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), nodeCores))
	}
	common.options.Output, common.options.Budget = output, node.Budget(budget.Detect())
	if err := agent.Prepare(&common.options); err != nil {
		return err
	}
	err = common.run(func(s *server.Server) error {
		agent.Serve(s, func() {
			if err := file.write(); err != nil {
				output.Logger().Errorf("%v", err)
			}
		})
		return nil
	}, agent.Yield)
	return errors.Join(err, agent.Close())
}

func cleanUpNode(options *node.Options, file pidFile, stay bool) error {
	ended, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	if err := node.CleanUp(options); err != nil {
		return err
	}
	if fmt.Printf("Nothing of %s is left on this machine.\n", options.Link); !stay {
		return nil
	}
	if err := file.write(); err != nil {
		return err
	}
	defer file.remove()
	<-ended.Done()
	return nil
}
