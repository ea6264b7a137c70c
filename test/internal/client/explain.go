package client

import (
	"context"
	"net/netip"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/test/internal/reply"
)

// Unasked is what Explain prints for an answer that depends on an upstream which it was not to ask.
const Unasked = "would go to an upstream"

// Explain prints what Query would, by the account of the server's inspection endpoint.
func (c Client) Explain(args []string, explainer inspect.Explainer, noUpstream bool) ([]string, error) {
	r, err := c.parse(args)
	if err != nil {
		return nil, err
	}
	q := inspect.Question{Packet: r.packet, NoUpstream: noUpstream}
	if r.tls != nil {
		q.Transport = pipeline.TLS
	} else if r.route.Network == "tcp" {
		q.Transport = pipeline.TCP
	}
	route := r.route
	route.Network = "udp" // Which gives the addresses, and sends nothing.
	conn, err := c.Dial(route, queryTimeout)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	to := netip.MustParseAddrPort(conn.RemoteAddr().String())
	q.From, q.To, q.Port = netip.MustParseAddrPort(conn.LocalAddr().String()), to.Addr(), to.Port()

	way, refusal := explainer.Explain(context.Background(), q)
	m := new(dns.Msg)
	switch {
	case refusal != nil:
		return []string{reply.None, refusal.Error()}, nil // As for a port that is not served.
	case way.Unasked:
		return []string{Unasked}, nil
	case len(way.Reply) == 0:
		return []string{reply.None}, nil
	}
	if err := m.Unpack(way.Reply); err != nil {
		return nil, err
	}
	return r.describe(m, r.faults(m, len(way.Reply))), nil
}
