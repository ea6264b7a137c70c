package exam_test

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/operator/exam"
)

// rcodes says how a server treats the names under each suffix. All others have the API server's address.
type rcodes map[string]int

func (r rcodes) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	reply, name := new(dns.Msg).SetReply(query), query.Question[0].Name
	reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(10, 96, 0, 1)}}
	for suffix, rcode := range r {
		if strings.HasSuffix(name, suffix) {
			reply.Rcode, reply.Answer = rcode, nil
		}
	}
	_ = w.WriteMsg(reply)
}

func serve(t *testing.T, handler rcodes) netip.AddrPort {
	for {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { tcp.Close() })
		if udp, err := net.ListenPacket("udp", tcp.Addr().String()); err == nil {
			t.Cleanup(func() { udp.Close() })
			go func() { _ = dns.ActivateAndServe(tcp, nil, handler) }()
			go func() { _ = dns.ActivateAndServe(nil, udp, handler) }()
			return netip.MustParseAddrPort(tcp.Addr().String())
		}
	}
}

func TestTrial(t *testing.T) {
	const none = "<nil>"
	outage, noCluster := rcodes{"example.com.": dns.RcodeServerFailure}, rcodes{"cluster.local.": dns.RcodeNameError}
	for name, c := range map[string]struct {
		replica, peer   rcodes
		failure, shared string
	}{
		"all is well":            {rcodes{"example.com.": dns.RcodeNameError}, nil, none, none},
		"its own upstream fails": {outage, nil, "gives SERVFAIL for a name under example.com", none},
		"an outage":              {outage, outage, none, "gives SERVFAIL for a name under example.com"},
		"a stub domain fails":    {rcodes{"corp.": dns.RcodeRefused}, nil, "gives REFUSED for a name under corp", none},
		"a given name is lost":   {rcodes{"db.test.": dns.RcodeSuccess}, nil, "gives no address for db.test", none},
		"no cluster names":       {noCluster, noCluster, "gives NXDOMAIN for kubernetes.default.svc.cluster.local", none},
	} {
		t.Run(name, func(t *testing.T) {
			e := exam.Examiner{Domain: "cluster.local", API: netip.MustParseAddr("10.96.0.1"), Patience: 5 * time.Second}
			v := e.Trial(t.Context(), serve(t, c.replica), []netip.AddrPort{serve(t, c.peer)}, []string{"corp."}, []string{"db.test"})
			if fmt.Sprint(v.Failure) != c.failure || fmt.Sprint(v.Shared) != c.shared {
				t.Errorf("got %v, want %q and %q", v, c.failure, c.shared)
			}
		})
	}
}
