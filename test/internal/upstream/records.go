package upstream

import (
	"fmt"
	"hash/fnv"
	"net"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/internal/objects"
)

// clusterZone holds the benchmarks' Services here too, for peers that are caches only.
const clusterZone = "cluster.local."

// Address gives the i-th IPv4 address of a name.
func Address(name string, i int) net.IP {
	name = strings.ToLower(name)
	if _, n := firstLabel(name); strings.HasSuffix(name, clusterZone) && name == objects.ServiceName(n) {
		return objects.ServiceIP(n)
	}
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return net.IP{198, 18, byte(hash.Sum32()) + byte(i>>8), byte(hash.Sum32()>>8) + byte(i)}
}

// firstLabel splits "big-40.example.com." into "big" and 40.
func firstLabel(name string) (kind string, number int) {
	label, _, _ := strings.Cut(strings.ToLower(name), ".")
	kind, digits, _ := strings.Cut(label, "-")
	number, _ = strconv.Atoi(digits)
	return kind, number
}

// zoneOf gives the zone of a name, and whether the name exists.
func zoneOf(name string) (zone string, known bool) {
	for _, zone := range []string{"example.com.", "example.org.", "example.net.", "consul.", "2.0.192.in-addr.arpa."} {
		if name == zone || strings.HasSuffix(name, "."+zone) {
			return zone, true
		}
	}
	if strings.HasSuffix(name, "."+clusterZone) {
		_, n := firstLabel(name)
		return clusterZone, name == objects.ServiceName(n)
	}
	return ".", name == "."
}

// resolve fills m with the reply to req. Kind and number are the behaviour asked for, and via is how req came.
func resolve(m, req *dns.Msg, kind string, number int, via string) {
	name, qtype := req.Question[0].Name, req.Question[0].Qtype
	ttl, count := uint32(300), 1
	header := func(rrtype uint16) dns.RR_Header {
		return dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET, Ttl: ttl}
	}
	zone, known := zoneOf(strings.ToLower(name))
	switch kind {
	case "ttl":
		ttl = uint32(number)
	case "big":
		count = number
	case "cname":
		m.Answer = append(m.Answer, &dns.CNAME{Hdr: header(dns.TypeCNAME), Target: "target." + zone})
		name = "target." + zone
	}
	switch {
	case !known || Mode(kind) == NXDomain:
		m.Rcode = dns.RcodeNameError
	case qtype == dns.TypeA:
		for i := range count {
			m.Answer = append(m.Answer, &dns.A{Hdr: header(qtype), A: Address(name, i)})
		}
	case qtype == dns.TypeAAAA && kind != "v4only" && zone != clusterZone:
		m.Answer = append(m.Answer, &dns.AAAA{Hdr: header(qtype), AAAA: append(net.ParseIP("2001:db8::")[:12], Address(name, 0)...)})
	case qtype == dns.TypeMX:
		m.Answer = append(m.Answer, &dns.MX{Hdr: header(qtype), Preference: 10, Mx: "mail." + zone})
	case qtype == dns.TypeSRV:
		m.Answer = append(m.Answer, &dns.SRV{Hdr: header(qtype), Port: 443, Target: "target." + zone})
	case qtype == dns.TypePTR:
		m.Answer = append(m.Answer, &dns.PTR{Hdr: header(qtype), Ptr: "host.example.com."})
	case qtype == dns.TypeTXT:
		m.Answer = append(m.Answer, &dns.TXT{Hdr: header(qtype), Txt: append([]string{via}, describeOptions(req)...)})
	}
	if len(m.Answer) == 0 {
		name = zone
		m.Ns = []dns.RR{&dns.SOA{
			Hdr: header(dns.TypeSOA), Ns: "ns.example.com.", Mbox: "admin.example.com.",
			Refresh: 7200, Retry: 1800, Expire: 86400, Minttl: 300,
		}}
	}
}

// describeOptions lists a query's EDNS options, but for those that a forwarder is free to add.
func describeOptions(req *dns.Msg) (text []string) {
	opt := req.IsEdns0()
	if opt == nil {
		return nil
	}
	for _, option := range opt.Option {
		if code := option.Option(); code != dns.EDNS0COOKIE && code != dns.EDNS0PADDING && code != dns.EDNS0TCPKEEPALIVE {
			text = append(text, fmt.Sprintf("option %d %s", code, option))
		}
	}
	return text
}
