// Command client is what runs in the test cluster's pods.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/e2e/probe"
)

const usage = "usage: pause | resolv.conf | host NAME | ptr ADDRESS | srv NAME | probe | flood SERVER NAME COUNT"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	switch fmt.Sprint(args[0], "/", len(args)-1) {
	case "pause/0":
		ended, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		<-ended.Done()
		return nil
	case "resolv.conf/0":
		text, err := os.ReadFile("/etc/resolv.conf")
		return printLines([]string{string(text)}, err)
	case "host/1":
		return printLines(net.LookupHost(args[1]))
	case "ptr/1":
		return printLines(net.LookupAddr(args[1]))
	case "srv/1":
		return printLines(lookupServices(args[1]))
	case "probe/0":
		return runProbe()
	case "flood/3":
		return flood(args[1], args[2], args[3])
	}
	return errors.New(usage)
}

func printLines(lines []string, err error) error {
	for _, line := range lines {
		fmt.Println(strings.TrimSuffix(line, "."))
	}
	return err
}

func lookupServices(name string) (targets []string, err error) {
	_, records, err := net.LookupSRV("", "", name)
	for _, record := range records {
		targets = append(targets, fmt.Sprint(strings.TrimSuffix(record.Target, "."), ":", record.Port))
	}
	return targets, err
}

// runProbe reads a plan, and follows it until its input ends. It prints an empty report first, and the real one last.
func runProbe() error {
	runtime.GOMAXPROCS(1) // More threads would spend more time waking each other than asking.
	var plan probe.Plan
	if err := json.NewDecoder(os.Stdin).Decode(&plan); err != nil {
		return err
	}
	if plan.Server == "" {
		config, err := dns.ClientConfigFromFile("/etc/resolv.conf")
		if err != nil {
			return err
		}
		plan.Server = net.JoinHostPort(config.Servers[0], config.Port)
	}
	stop, out := make(chan struct{}), json.NewEncoder(os.Stdout)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // An error is an end too.
		close(stop)
	}()
	if err := out.Encode(probe.Report{}); err != nil {
		return err
	}
	report, err := probe.Run(plan, stop)
	if err != nil {
		return err
	}
	return out.Encode(report)
}
