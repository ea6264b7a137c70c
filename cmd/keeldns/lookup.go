package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/ask"
	"github.com/keeldns/keeldns/internal/textfile"
)

const lookupUsage = `keeldns lookup waits until names resolve, over UDP and over TCP, and says why they do not.
It exits with 0 once all have, and with 1 when the time is up.

Usage:
  keeldns lookup [flags] NAME[=ADDRESS]...
  keeldns lookup kubernetes.default www.example.org=192.0.2.7`

const maxResolvConf = 64 << 10

// lookupFlags say whom to ask, how, and for how long.
type lookupFlags struct {
	server     netip.Addr
	port       uint16
	networks   []ask.Network
	resolvConf string
	timeout    time.Duration
	// also is asked as the pod would ask it, whatever the server.
	also []string
}

func addLookupFlags(flags *flag.FlagSet) *lookupFlags {
	f := &lookupFlags{port: 53, networks: []ask.Network{ask.OverUDP, ask.OverTCP}}
	flags.Func("server", "ask this `address`, with no search path (default: as resolv.conf says)", func(text string) (err error) {
		if f.server, err = netip.ParseAddr(text); err != nil {
			return errors.New("it must be an IP address, without a port")
		}
		return nil
	})
	flags.Func("port", "the server's `port` (default 53)", portFlag(&f.port))
	flags.Func("only", "ask over one `network` only: udp or tcp", func(text string) error {
		network := ask.Network(strings.ToLower(text))
		if f.networks = []ask.Network{network}; network != ask.OverUDP && network != ask.OverTCP {
			return errors.New("use udp or tcp")
		}
		return nil
	})
	flags.StringVar(&f.resolvConf, "resolv-conf", "/etc/resolv.conf", "the `file` with the nameserver and the search path")
	flags.Func("also", "a `name` to resolve as resolv.conf says, even with -server", listFlag(&f.also))
	flags.DurationVar(&f.timeout, "timeout", 30*time.Second, "how long to wait")
	return f
}

func (f *lookupFlags) lookup(names []string) (ask.Lookup, error) {
	lookup := ask.Lookup{Server: netip.AddrPortFrom(f.server, f.port), Networks: f.networks}
	if f.timeout <= 0 {
		return lookup, misusef("-timeout must be above 0")
	}
	for _, name := range names {
		want, err := ask.ParseWant(name)
		if err != nil {
			return lookup, err
		}
		lookup.Wants = append(lookup.Wants, want)
	}
	if f.server.IsValid() || len(names) == 0 {
		return lookup, nil
	}
	text, err := textfile.Read(f.resolvConf, maxResolvConf)
	if err != nil {
		return lookup, err
	}
	config, err := dns.ClientConfigFromReader(strings.NewReader(text))
	if err != nil || len(config.Servers) == 0 {
		return lookup, errors.Join(fmt.Errorf("%s names no nameserver: give one with -server", f.resolvConf), err)
	}
	server, err := netip.ParseAddr(config.Servers[0])
	if err != nil {
		return lookup, fmt.Errorf("%s: the nameserver %q is not an IP address", f.resolvConf, config.Servers[0])
	}
	lookup.Server, lookup.Search = netip.AddrPortFrom(server, f.port), *config
	return lookup, nil
}

func runLookup(args []string) error {
	flags := newFlags(lookupUsage)
	f := addLookupFlags(flags)
	names, err := parseMixed(flags, args)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return misusef("give a name to look up")
	}
	ctx, cancel := context.WithTimeout(context.Background(), f.timeout)
	defer cancel()
	return f.await(ctx, names)
}

// await prints each name as it has resolved.
func (f *lookupFlags) await(ctx context.Context, names []string) error {
	asPods := lookupFlags{port: 53, networks: f.networks, resolvConf: f.resolvConf, timeout: f.timeout}
	first, firstErr := f.lookup(names)
	second, secondErr := asPods.lookup(f.also)
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return err
	}
	if err := printLookup(ctx, first); err != nil {
		return err
	}
	if err := printLookup(ctx, second); err != nil {
		return fmt.Errorf("the server answers, but this pod's own nameserver or search path does not lead to an answer:\n%w", err)
	}
	return nil
}

func printLookup(ctx context.Context, lookup ask.Lookup) error {
	found, err := lookup.Await(ctx)
	for _, line := range found {
		fmt.Println(line)
	}
	return err
}
