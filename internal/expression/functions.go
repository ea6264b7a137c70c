package expression

import (
	"fmt"
	"net/netip"
	"strconv"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/expression/peer"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// function makes what an expression calls during one evaluation. Its signature is what expressions are checked against.
type function func(e *evaluation) any

func reading[T any](read func(q *pipeline.Query) T) function {
	return func(e *evaluation) any { return func() T { return read(e.q) } }
}

// runTest names the function that stands in for an addressTest. With its space, no expression can spell it.
const runTest = "address test"

func functions() map[string]function {
	return map[string]function{
		// Replies are kept apart by these anyway.
		"name":    reading(func(q *pipeline.Query) string { return q.Name }),
		"type":    reading(func(q *pipeline.Query) string { return dns.Type(q.Type).String() }),
		"class":   reading(func(q *pipeline.Query) string { return dns.Class(q.Class).String() }),
		"proto":   reading(func(q *pipeline.Query) string { return q.Transport().String() }),
		"do":      reading(func(q *pipeline.Query) bool { return q.DO }),
		"opcode":  reading((*pipeline.Query).Opcode),
		"bufsize": reading(bufferSize),

		// These limit replays to some clients.
		"client_ip":   reading(func(q *pipeline.Query) string { return peer.Address(q).String() }),
		"server_ip":   reading(func(q *pipeline.Query) string { return peer.Server(q).Addr().String() }),
		"server_port": reading(func(q *pipeline.Query) string { return strconv.Itoa(int(peer.Server(q).Port())) }),
		runTest:       func(e *evaluation) any { return func(i int) bool { return e.tests[i].run(e.q) } },
		"metadata":    func(e *evaluation) any { return e.metadata },

		// These differ from one packet to the next, and rule replays out.
		"port": reading(func(q *pipeline.Query) string { return strconv.Itoa(int(q.Client().Remote.Port())) }),
		"id":   reading(func(q *pipeline.Query) int { return int(q.Request().ID()) }),
		"size": reading(func(q *pipeline.Query) int { return len(q.Request().Packet) }),

		"incidr": func(*evaluation) any { return inNetwork },
		"group":  func(e *evaluation) any { return e.group },
	}
}

func bufferSize(q *pipeline.Query) int {
	if q.Transport() != pipeline.UDP {
		return dns.MaxMsgSize
	}
	return max(dns.MinMsgSize, int(q.UDPSize))
}

func (e *evaluation) metadata(label string) string {
	value, _ := e.q.Metadata(label)
	return value
}

// group takes a name or a number.
func (e *evaluation) group(which any) string { return e.groups[fmt.Sprint(which)] }

func inNetwork(address, network string) (bool, error) {
	a, err := netip.ParseAddr(address)
	if err != nil {
		return false, fmt.Errorf("incidr: %q is not an IP address", address)
	}
	n, err := netip.ParsePrefix(network)
	if err != nil {
		return false, fmt.Errorf("incidr: %q is not a network", network)
	}
	return n.Contains(a.Unmap()), nil
}
