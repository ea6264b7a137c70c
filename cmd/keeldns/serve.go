package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/directives"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/server"
	"github.com/keeldns/keeldns/internal/textfile"
	"github.com/keeldns/keeldns/internal/version"
)

const serveUsage = `keeldns is a DNS server for Kubernetes that takes CoreDNS's place.

Usage:
  keeldns [flags]        serve a Corefile
  keeldns check FILE     check a Corefile, a ConfigMap or Helm values
  keeldns demo           serve a sample cluster on 127.0.0.1:1053`

// defaultCorefile is what CoreDNS serves when it finds none.
const defaultCorefile = ". {\n    whoami\n    log\n}\n"

func serve(args []string) error {
	var (
		options     = server.Options{Port: 53}
		flags       = newFlags(serveUsage)
		conf        = flags.String("conf", "", "the Corefile's `path`, or stdin (default \"Corefile\")")
		pidFile     = flags.String("pidfile", "", "write the process ID to this `path`")
		showPlugins = flags.Bool("plugins", false, "list the directives and exit")
		showVersion = flags.Bool("version", false, "print the version and exit")
	)
	flags.BoolVar(&options.Quiet, "quiet", false, "print no zones or version at the start")
	flags.StringVar(&options.Objects, "objects", "", "read the cluster from the manifests at this `path`, in place of an API server")
	flags.StringVar(&options.StateDir, "state-dir", "", "keep the last good Corefile and view of the cluster in this `folder`")
	flags.Func("kernel-cache", "answer from the kernel on these `interfaces`, such as eth0 or cali*,veth*", func(list string) error {
		options.KernelCache = append(options.KernelCache, strings.Split(list, ",")...)
		return nil
	})
	flags.Func("dns.port", "the `port` of server blocks that name none (default 53)", portFlag(&options.Port))
	flags.Func("p", "short for -dns.`port`", portFlag(&options.Port))
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	switch {
	case *showVersion:
		fmt.Println(versionLines()[0] + "\n" + versionLines()[1])
		return nil
	case *showPlugins:
		printDirectives()
		return nil
	}
	var err error
	if options.Corefile, options.Source, err = findCorefile(*conf); err != nil {
		return err
	}
	err = runServer(options, func(output *logging.Output) error {
		if !options.Quiet {
			output.Print(versionLines()[0])
			output.Print(versionLines()[1])
		}
		if *pidFile == "" {
			return nil
		}
		return os.WriteFile(*pidFile, fmt.Appendln(nil, os.Getpid()), 0o644)
	})
	if err == nil && *pidFile != "" {
		err = os.Remove(*pidFile)
	}
	return err
}

func portFlag(port *uint16) func(string) error {
	return func(text string) error {
		n, err := strconv.ParseUint(text, 10, 16)
		if *port = uint16(n); err != nil {
			return errors.New("a port is a number up to 65535")
		}
		return nil
	}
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

// runServer serves until a signal ends it, and calls started once it answers.
func runServer(options server.Options, started func(*logging.Output) error) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR1)
	// A log that nobody reads any more must not end the server.
	signal.Ignore(syscall.SIGHUP, syscall.SIGUSR2, syscall.SIGPIPE)
	options.Output = logging.NewOutput(os.Stdout)
	defer options.Output.Flush()
	tuneRuntime(&options)
	s, err := server.Start(options)
	if err != nil {
		return err
	}
	hurry := make(chan struct{})
	if err := started(options.Output); err != nil {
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
	s.Stop(hurry)
	return nil
}

func versionLines() [2]string {
	return [2]string{"keeldns-" + version.Number, fmt.Sprintf("%s/%s, %s, %s", runtime.GOOS, runtime.GOARCH, runtime.Version(), version.Revision())}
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
