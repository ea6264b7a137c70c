package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/directives"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/kernel"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/server"
	"github.com/keeldns/keeldns/internal/textfile"
	"github.com/keeldns/keeldns/internal/version"
)

const serveUsage = `keeldns is a DNS server for Kubernetes that takes CoreDNS's place.

Usage:
  keeldns [flags]        serve a Corefile
  keeldns node [flags]   be a node's resolver, in node-cache's place
  keeldns demo           serve a sample cluster on 127.0.0.1:1053

  keeldns check FILE     check a Corefile, a ConfigMap or Helm values
  keeldns render -f FILE print plain manifests for a CoreDNS resource or an RKE cluster.yml
  keeldns install        put keeldns and its operator on a cluster
  keeldns uninstall      give the cluster its earlier DNS back

  keeldns explain NAME   show why a name gets its answer
  keeldns top            show the busiest workloads, names and upstreams
  keeldns doctor         find what is wrong with a cluster's DNS
  keeldns lookup NAME    wait until names resolve, from inside a pod

keeldns help COMMAND tells more of each.`

// defaultCorefile is what CoreDNS serves when it finds none.
const defaultCorefile = ". {\n    whoami\n    log\n}\n"

// serverFlags are those that every command which runs a Corefile takes.
type serverFlags struct {
	options                  server.Options
	conf, pidFile            string
	showPlugins, showVersion bool
}

func addServerFlags(flags *flag.FlagSet, inspectPort uint16) *serverFlags {
	f := &serverFlags{options: server.Options{Port: 53, InspectPort: inspectPort}}
	flags.StringVar(&f.conf, "conf", "", "the Corefile's `path`, or stdin (default \"Corefile\")")
	flags.StringVar(&f.pidFile, "pidfile", "", "write the process ID to this `path`")
	flags.BoolVar(&f.showPlugins, "plugins", false, "list the directives and exit")
	flags.BoolVar(&f.showVersion, "version", false, "print the version and exit")
	flags.BoolVar(&f.options.Quiet, "quiet", false, "print no zones or version at the start")
	flags.StringVar(&f.options.Objects, "objects", "", "read the cluster from the manifests at this `path`, in place of an API server")
	flags.StringVar(&f.options.StateDir, "state-dir", "", "keep the last good Corefile and view of the cluster in this `folder`")
	flags.Func("lameduck", "after SIGTERM, be unready and go on answering for at least this `time`", func(text string) (err error) {
		if f.options.Lameduck, err = time.ParseDuration(text); err != nil || f.options.Lameduck < 0 {
			return errors.New("write a time such as 5s")
		}
		return nil
	})
	flags.Func("kernel-cache", "answer from the kernel on these `interfaces`, such as eth0 or cali*,veth*", func(list string) error {
		f.options.KernelCache = append(f.options.KernelCache, strings.Split(list, ",")...)
		return kernel.CheckPatterns(f.options.KernelCache)
	})
	flags.Func("dns.port", "the `port` of server blocks that name none (default 53)", portFlag(&f.options.Port))
	flags.Func("p", "short for -dns.`port`", portFlag(&f.options.Port))
	flags.Func(inspect.PortFlag, fmt.Sprintf("the loopback `port` for keeldns explain and top, or 0 for none (default %d)", inspectPort),
		portFlag(&f.options.InspectPort))
	return f
}

// printedInfo carries out the flags that print something in place of serving.
func (f *serverFlags) printedInfo() bool {
	if f.showVersion {
		fmt.Println(strings.Join(versionLines(), "\n"))
	} else if f.showPlugins {
		printDirectives()
	}
	return f.showVersion || f.showPlugins
}

func serve(args []string) (err error) {
	flags := newFlags(serveUsage)
	f := addServerFlags(flags, inspect.ServerPort)
	if err := parseFlags(flags, args); err != nil || f.printedInfo() {
		return err
	}
	if f.options.Corefile, f.options.Source, err = findCorefile(f.conf); err != nil {
		return err
	}
	return f.run(nil, nil)
}

// run is runServer with the version printed, and the process ID in its file for as long as it serves.
func (f *serverFlags) run(started func(*server.Server) error, stopping func()) error {
	if f.options.Output == nil {
		f.options.Output = logging.NewOutput(os.Stdout)
	}
	err := runServer(f.options, func(s *server.Server) error {
		for _, line := range versionLines() {
			if !f.options.Quiet {
				f.options.Output.Print(line)
			}
		}
		if err := pidFile(f.pidFile).write(); err != nil {
			return err
		}
		if started != nil {
			return started(s)
		}
		return nil
	}, stopping)
	if err == nil && f.pidFile != "" {
		err = os.Remove(f.pidFile)
	}
	return err
}

func findCorefile(conf string) (string, corefile.Source, error) {
	switch conf {
	case "stdin":
		text, err := textfile.Decode(os.Stdin, conf, corefile.MaxSize)
		return conf, corefile.Text{Path: conf, Content: text}, err
	case "":
		if _, err := os.Stat("Corefile"); errors.Is(err, fs.ErrNotExist) {
			return "Corefile", corefile.Text{Path: "Corefile", Content: defaultCorefile}, nil
		}
		return "Corefile", corefile.System{}, nil
	}
	return conf, corefile.System{}, nil
}

// runServer serves until a signal ends it, and calls started once it answers. If stopping is not nil, it is called
// between the signal and the lameduck time.
func runServer(options server.Options, started func(*server.Server) error, stopping func()) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR1)
	// A log that nobody reads any more must not end the server.
	signal.Ignore(syscall.SIGHUP, syscall.SIGUSR2, syscall.SIGPIPE)
	if options.Output == nil {
		options.Output = logging.NewOutput(os.Stdout)
	}
	defer options.Output.Flush()
	tuneRuntime(&options)
	s, err := server.Start(options)
	if err != nil {
		return err
	}
	hurry := make(chan struct{})
	if err := started(s); err != nil {
		close(hurry)
		s.Stop(hurry)
		return err
	}
	log := options.Output.Logger()
	for received := range signals {
		if received != syscall.SIGUSR1 {
			log.Infof("%s: Shutting down", map[os.Signal]string{syscall.SIGTERM: "SIGTERM", syscall.SIGINT: "SIGINT"}[received])
			break
		}
		go func() { _ = s.Reload() }() // It logs its failure, and may wait for a cluster.
	}
	go func() {
		for <-signals != syscall.SIGINT {
		}
		close(hurry)
	}()
	if stopping != nil {
		stopping()
	}
	s.Stop(hurry)
	return nil
}

func versionLines() []string {
	return []string{"keeldns-" + version.Number, fmt.Sprintf("%s/%s, %s, %s", runtime.GOOS, runtime.GOARCH, runtime.Version(), version.Revision())}
}

func printDirectives() {
	var names []string
	for _, d := range directives.All() {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	for _, name := range names {
		fmt.Println(name)
	}
}
