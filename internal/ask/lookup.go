package ask

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

const (
	// tryLimit gives a wait of a few seconds more than one try, should a packet be lost.
	tryLimit = 2 * time.Second
	pause    = 250 * time.Millisecond
)

// Network is a way to reach a server.
type Network string

// The networks.
const (
	OverUDP Network = "udp"
	OverTCP Network = "tcp"
)

// At is the server at an address.
func (n Network) At(address netip.AddrPort) Server { return at(string(n), address) }

// Want is a name that must resolve.
type Want struct {
	Name string
	// Address, if it is valid, must be among the name's.
	Address netip.Addr
}

// ParseWant reads NAME or NAME=ADDRESS.
func ParseWant(text string) (want Want, err error) {
	name, address, hasAddress := strings.Cut(text, "=")
	unprintable := func(r rune) bool { return r <= ' ' || r > '~' }
	if _, ok := dns.IsDomainName(name); !ok || strings.ContainsFunc(name, unprintable) {
		return Want{}, fmt.Errorf("%q is not a domain name", name)
	}
	if want.Name = name; hasAddress {
		if want.Address, err = netip.ParseAddr(address); err != nil {
			return Want{}, fmt.Errorf("%q is not an address, which %s should have", address, name)
		}
	}
	return want, nil
}

// Lookup is a set of names that one server must resolve, over each of some networks.
type Lookup struct {
	Server   netip.AddrPort
	Networks []Network
	Wants    []Want
	// Search holds the search path. The zero value takes names as they are.
	Search dns.ClientConfig
}

// Await asks until each name has resolved over each network, or the context ends. It gives a line for each that did,
// and an error with a line for each that did not.
func (l Lookup) Await(ctx context.Context) (found []string, err error) {
	var (
		lines    = make([]string, len(l.Wants)*len(l.Networks))
		failures = make([]error, len(lines))
		asking   sync.WaitGroup
	)
	for i := range lines {
		want, network := l.Wants[i/len(l.Networks)], l.Networks[i%len(l.Networks)]
		subject := fmt.Sprintf("%s over %s at %s", want.Name, strings.ToUpper(string(network)), l.Server)
		asking.Go(func() {
			failures[i] = Until(ctx, func(ctx context.Context) error {
				answer, err := l.resolve(ctx, network.At(l.Server), want)
				if err != nil {
					return fmt.Errorf("%s: %w", subject, err)
				}
				lines[i] = subject + ": " + answer
				return nil
			})
		})
	}
	asking.Wait()
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" }), errors.Join(failures...)
}

// resolve walks the search path, which only a name without addresses continues.
func (l Lookup) resolve(ctx context.Context, server Server, want Want) (answer string, err error) {
	ctx, cancel := context.WithTimeout(ctx, tryLimit)
	defer cancel()
	types := []uint16{dns.TypeA, dns.TypeAAAA}
	if want.Address.IsValid() {
		types = []uint16{TypeOf(want.Address)}
	}
	missing := errors.New("no such name (NXDOMAIN)")
	for _, name := range l.Search.NameList(want.Name) {
		for _, qtype := range types {
			reply, err := server.Ask(ctx, name, qtype)
			if err != nil {
				return "", silence(ctx, err)
			}
			switch addresses := AddressesIn(reply); {
			case reply.Truncated:
				return "too large for this network, as the server says", nil
			case addresses != nil && want.Address.IsValid() && !slices.Contains(addresses, want.Address):
				return "", fmt.Errorf("it is %s, not %s", list(addresses), want.Address)
			case addresses != nil:
				return list(addresses), nil
			case reply.Rcode == dns.RcodeSuccess:
				missing = errors.New("the name exists, but has no such address")
			case reply.Rcode != dns.RcodeNameError:
				return "", RcodeError(reply.Rcode)
			}
		}
	}
	return "", missing
}

func list(addresses []netip.Addr) string { return strings.Trim(fmt.Sprint(addresses), "[]") }

// silence says why no reply came, without the socket's addresses.
func silence(ctx context.Context, err error) error {
	if deadline, _ := ctx.Deadline(); ctx.Err() != nil || !time.Now().Before(deadline) {
		return errors.New("no reply")
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("no reply: %w", err)
}

// RcodeError is a reply in which the server says that it failed.
type RcodeError int

func (e RcodeError) Error() string {
	switch e {
	case dns.RcodeServerFailure:
		return "SERVFAIL: no upstream answers for it, or the server has not read the cluster"
	case dns.RcodeRefused:
		return "REFUSED: no server block has the name, or this client is turned away"
	}
	return "the reply is " + dns.RcodeToString[int(e)]
}

// final marks an error that no further try would mend.
type final struct{ error }

// GiveUp wraps an error so that Until returns it at once.
func GiveUp(err error) error { return final{err} }

// Until calls try until it succeeds, gives up, or the context ends. A try that the end cuts short does not
// replace the error of the one before, which says more.
func Until(ctx context.Context, try func(context.Context) error) (last error) {
	for {
		err := try(ctx)
		if _, gaveUp := errors.AsType[final](err); err == nil || gaveUp {
			return err
		}
		if deadline, ok := ctx.Deadline(); last == nil || ctx.Err() == nil && (!ok || time.Now().Before(deadline)) {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pause):
		}
	}
}
