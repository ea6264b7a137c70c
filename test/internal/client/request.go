package client

import (
	"crypto/tls"
	"fmt"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// request is a step's `TYPE NAME [option...]`.
type request struct {
	msg    *dns.Msg
	packet []byte
	route  Route
	tls    *tls.Config // Nil for plain DNS.
	count  bool
}

func (c Client) parse(args []string) (*request, error) {
	qtype, ok := dns.StringToType[args[0]]
	if !ok {
		return nil, fmt.Errorf("unknown type %s", args[0])
	}
	r := &request{msg: new(dns.Msg).SetQuestion(dns.Fqdn(args[1]), qtype), route: Route{Network: "udp"}}
	for _, option := range args[2:] {
		if err := c.applyOption(r, option); err != nil {
			return nil, fmt.Errorf("option %s: %w", option, err)
		}
	}
	switch {
	case r.route.Port != 0:
	case r.tls != nil:
		r.route.Port = 853
	default:
		r.route.Port = 53
	}
	var err error
	r.packet, err = r.msg.Pack()
	return r, err
}

func (c Client) applyOption(r *request, option string) (err error) {
	key, value, _ := strings.Cut(option, "=")
	number := func(bits int) (n uint64) {
		n, err = strconv.ParseUint(value, 10, bits)
		return n
	}
	switch key {
	case "tcp":
		r.route.Network = "tcp"
	case "tls":
		r.route.Network, r.tls = "tcp", c.Certificate.Trusting()
	case "mtls":
		r.route.Network, r.tls = "tcp", c.Certificate.Showing()
	case "v6":
		r.route.V6 = true
	case "from":
		r.route.From = value
	case "port":
		r.route.Port = int(number(16))
	case "class":
		r.msg.Question[0].Qclass = dns.StringToClass[value]
	case "edns":
		r.edns().SetUDPSize(uint16(number(16)))
	case "version":
		r.edns().SetVersion(uint8(number(8)))
	case "do":
		r.edns().SetDo()
	case "nsid":
		r.edns().Option = append(r.edns().Option, &dns.EDNS0_NSID{Code: dns.EDNS0NSID})
	case "cd":
		r.msg.CheckingDisabled = true
	case "norec":
		r.msg.RecursionDesired = false
	case "serial":
		header := dns.RR_Header{Name: r.msg.Question[0].Name, Rrtype: dns.TypeSOA, Class: dns.ClassINET}
		r.msg.Ns = []dns.RR{&dns.SOA{Hdr: header, Ns: ".", Mbox: ".", Serial: uint32(number(32))}}
	case "count":
		r.count = true
	default:
		return fmt.Errorf("there is no option %s", key)
	}
	return err
}

func (r *request) edns() *dns.OPT {
	if r.msg.IsEdns0() == nil {
		r.msg.SetEdns0(1232, false)
	}
	return r.msg.IsEdns0()
}

// faults lists what is wrong with a reply of the given size, whatever its records are.
func (r *request) faults(m *dns.Msg, size int) (lines []string) {
	limit := dns.MinMsgSize
	if opt := r.msg.IsEdns0(); opt != nil {
		limit = max(limit, int(opt.UDPSize()))
	}
	if r.route.Network == "udp" && size > limit {
		lines = append(lines, TooLarge)
	}
	if m.Id != r.msg.Id || len(m.Question) > 0 && m.Question[0] != r.msg.Question[0] {
		lines = append(lines, Mismatch)
	}
	return lines
}
