package zone

import (
	"encoding/binary"
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/zone/alias"
)

const (
	// maxAliases bounds a chain of CNAME records within a zone.
	maxAliases = 16
	// maxSet is more records than fit in any message.
	maxSet = 5500
)

// reply builds the answer to one query.
type reply struct {
	*pipeline.Answer
	q      *pipeline.Query
	zone   *Zone
	proofs []string // Owners of the NSEC records that the answer needs.
}

// answer answers q, whose name led to m.
func (z *Zone) answer(q *pipeline.Query, m match, plugin string) *pipeline.Answer {
	r := reply{Answer: q.Authoritative(plugin, dns.RcodeSuccess), q: q, zone: z}
	r.resolve(m)
	for _, owner := range r.proofs {
		r.add(&r.Ns, owner, dns.TypeNSEC)
	}
	return r.Answer
}

func (r *reply) resolve(m match) {
	var aliases []string
	for name := r.q.Name; ; {
		target := r.step(name, m)
		if target == "" {
			return
		}
		if aliases = append(aliases, name); slices.Contains(aliases, target) || len(aliases) == maxAliases {
			r.confirm()
			return
		}
		if name, m = target, r.zone.findTarget(target, r.q.Type); len(m.node) == 0 {
			r.lookUp(target)
			return
		}
	}
}

// findTarget finds the target of an alias if the file itself lists or delegates it. Any other gives the zero match:
// it is a question for the whole server, where another zone or directive may have it.
func (z *Zone) findTarget(name string, qtype uint16) match {
	if !dnsname.Under(name, z.origin) {
		return match{exists, name, z.node(name)}
	}
	if m := z.find(name, qtype); m.outcome == exists || m.outcome == delegated {
		return m
	}
	return match{}
}

// step adds what the zone has for one name. It completes the answer, or returns the name that it leads on to.
func (r *reply) step(name string, m match) (target string) {
	switch m.outcome {
	case delegated:
		r.Authoritative = len(r.Msg.Answer) > 0
		r.add(&r.Ns, m.owner, dns.TypeNS)
		if r.q.DO {
			r.add(&r.Ns, m.owner, dns.TypeDS)
		}
		r.addGlue(m)
		return ""
	case redirected:
		return r.redirect(name, m)
	case missing:
		r.prove(name)
		r.prove(dnsname.Join("*", m.owner))
		r.deny(dns.RcodeNameError)
		return ""
	case wildcard:
		r.prove(name)
	}

	wanted := r.q.Type
	if besideAlias := (wanted == dns.TypeRRSIG || wanted == dns.TypeNSEC) && m.node.has(wanted); !besideAlias && m.node.has(dns.TypeCNAME) {
		wanted = dns.TypeCNAME
	}
	added := r.add(&r.Msg.Answer, m.owner, wanted)
	if m.outcome == wildcard {
		for _, rr := range added {
			rr.Header().Name = name
		}
	}
	switch {
	case len(added) == 0:
		r.prove(m.owner)
		r.deny(dns.RcodeSuccess)
	case wanted != r.q.Type:
		return added[0].(*dns.CNAME).Target
	case wanted == dns.TypeNS && r.q.Name == r.zone.origin:
		r.addGlue(m)
	default:
		r.confirm()
	}
	return ""
}

// redirect follows a DNAME (RFC 6672).
func (r *reply) redirect(name string, m match) (target string) {
	dname := r.add(&r.Msg.Answer, m.owner, dns.TypeDNAME)[0].(*dns.DNAME)
	target, fits := canonical(dnsname.Join(dnsname.Relative(name, m.owner), dname.Target))
	switch {
	case !fits:
		r.Rcode = dns.RcodeYXDomain
		return ""
	case target == name:
		r.Rcode, r.Authoritative, r.Msg.Answer = dns.RcodeServerFailure, false, nil
		return ""
	}
	r.Msg.Answer = append(r.Msg.Answer, &dns.CNAME{Hdr: pipeline.Header(name, dns.TypeCNAME, dname.Hdr.Ttl), Target: target})
	if r.q.Type == dns.TypeCNAME {
		r.confirm()
		return ""
	}
	return target
}

// lookUp completes the answer with what the whole server says of the target of an alias.
func (r *reply) lookUp(target string) {
	found := r.q.Lookup(target, r.q.Type)
	r.Msg.Answer = append(r.Msg.Answer, found.Answer...)
	switch {
	case found.Rcode == dns.RcodeNameError, found.Rcode == dns.RcodeSuccess && len(found.Answer) == 0:
		r.deny(found.Rcode)
	case found.Rcode == dns.RcodeServerFailure, alias.Failure(found) != nil:
		r.Rcode = dns.RcodeServerFailure
		fallthrough
	default:
		r.confirm()
	}
	for _, rr := range found.Ns {
		if owner := rr.Header().Name; rr.Header().Rrtype == dns.TypeNSEC && r.zone.node(owner).has(dns.TypeNSEC) {
			r.prove(owner)
		}
	}
}

// confirm completes a positive answer with the zone's name servers, and the addresses of the hosts that it names.
func (r *reply) confirm() {
	r.add(&r.Ns, r.zone.origin, dns.TypeNS)
	seen := map[string]bool{}
	for _, rr := range r.Msg.Answer {
		if host := dnsname.Canonical(serviceHost(rr)); host != "." && !seen[host] && dnsname.Under(host, r.zone.origin) {
			seen[host] = true
			r.addAddresses(host)
		}
	}
}

func serviceHost(rr dns.RR) string {
	switch rr := rr.(type) {
	case *dns.MX:
		return rr.Mx
	case *dns.SRV:
		return rr.Target
	case *dns.SVCB:
		return rr.Target
	case *dns.HTTPS:
		return rr.Target
	}
	return "."
}

func (r *reply) deny(rcode int) {
	r.Rcode = rcode
	r.add(&r.Ns, r.zone.origin, dns.TypeSOA)
}

// prove notes that the answer needs the NSEC record which matches or covers a name.
func (r *reply) prove(name string) {
	if !r.q.DO {
		return
	}
	if owner := r.zone.covering(name); !slices.Contains(r.proofs, owner) {
		r.proofs = append(r.proofs, owner)
	}
}

// addGlue adds the addresses of the name servers that lie below the name which they serve.
func (r *reply) addGlue(m match) {
	for _, server := range m.node.set(dns.TypeNS) {
		if host := r.zone.unpack(m.owner, server).(*dns.NS).Ns; dnsname.Under(host, m.owner) {
			r.addAddresses(host)
		}
	}
}

func (r *reply) addAddresses(host string) {
	if len(r.Extra) < maxSet {
		r.add(&r.Extra, host, dns.TypeA)
		r.add(&r.Extra, host, dns.TypeAAAA)
	}
}

// add copies a record set into a section, with its signatures if the client wants them, and returns the copies.
func (r *reply) add(section *[]dns.RR, owner string, wanted uint16) []dns.RR {
	n := r.zone.node(owner)
	start, set := len(*section), n.set(wanted)
	for _, member := range set[:min(len(set), maxSet)] {
		*section = append(*section, r.zone.unpack(owner, member))
	}
	if r.q.DO && len(set) > 0 {
		for _, signature := range n.set(dns.TypeRRSIG) {
			if covered := binary.BigEndian.Uint16(r.zone.dataOf(signature)); covered == wanted {
				*section = append(*section, r.zone.unpack(owner, signature))
			}
		}
	}
	return (*section)[start:]
}
