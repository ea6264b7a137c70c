package node

import (
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
)

// watchMetrics is where the manifests expect the server's metrics.
const watchMetrics = ":9253"

// fitToHost turns the server blocks of the central replicas, which have a network to themselves, into an agent's.
// Those that pods ask are bound to the agent's addresses, and those that the Corefile forwards to itself to loopback.
// Any other would only collide with the host's programs, or open a resolver on the node's addresses.
func (o *Options) fitToHost(blocks []corefile.Block) (fitted []corefile.Block) {
	chained := loopbackTargets(blocks)
	for _, block := range blocks {
		var forPods []string
		forItself := map[uint16][]string{}
		for _, text := range block.Keys {
			key, err := corefile.ParseKey(text)
			if !key.HasPort {
				key.Port = o.Port
			}
			switch {
			case err != nil: // The server reports it.
				forPods = append(forPods, text)
			case key.Scheme != "dns":
			case key.Port == o.Port && !bindsOnlyLoopback(block):
				forPods = append(forPods, text)
			case key.Port != o.Port && chained[key.Port] != nil:
				forItself[key.Port] = append(forItself[key.Port], text)
			}
		}
		if forPods != nil {
			fitted = append(fitted, fitBlock(block, forPods, o.Addresses))
		}
		for _, port := range slices.Sorted(maps.Keys(forItself)) {
			fitted = append(fitted, fitBlock(block, forItself[port], chained[port]))
		}
	}
	return fitted
}

func fitBlock(block corefile.Block, keys []string, addresses []netip.Addr) corefile.Block {
	fitted := corefile.Block{Pos: block.Pos, Keys: keys}
	add := func(name string, args ...string) {
		fitted.Directives = append(fitted.Directives, corefile.Directive{Pos: block.Pos, Name: name, Args: args})
	}
	add("bind", addressWords(addresses)...)
	add("prometheus", watchMetrics)
	add("loop") // A host's resolv.conf may name the agent.
	for _, d := range block.Directives {
		switch d.Name {
		case "bind", "prometheus", "loop", "health", "ready", "pprof", "multisocket":
			continue
		case "hosts":
			// A replica's /etc/hosts is as good as empty. The host's may give its own name a loopback address.
			if len(d.Args) == 0 || d.Args[0] == "/etc/hosts" {
				d.Args = append([]string{os.DevNull}, d.Args[min(1, len(d.Args)):]...)
			}
		}
		fitted.Directives = append(fitted.Directives, d)
	}
	return fitted
}

// loopbackTargets returns, by port, the loopback addresses that some block forwards to.
func loopbackTargets(blocks []corefile.Block) map[uint16][]netip.Addr {
	targets := map[uint16][]netip.Addr{}
	for _, block := range blocks {
		for _, d := range block.Directives {
			for _, word := range d.Args {
				to, err := netip.ParseAddrPort(strings.TrimPrefix(word, "dns://"))
				if d.Name == "forward" && err == nil && to.Addr().IsLoopback() && !slices.Contains(targets[to.Port()], to.Addr()) {
					targets[to.Port()] = append(targets[to.Port()], to.Addr())
				}
			}
		}
	}
	return targets
}

func bindsOnlyLoopback(block corefile.Block) (only bool) {
	for _, d := range block.Directives {
		if d.Name != "bind" {
			continue
		}
		for _, word := range d.Args {
			address, _ := netip.ParseAddr(word)
			if only = address.IsLoopback() || word == "lo"; !only {
				return false
			}
		}
	}
	return only
}
