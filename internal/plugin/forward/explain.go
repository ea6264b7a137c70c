package forward

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/upstream"
	"github.com/keeldns/keeldns/internal/wire"
)

// explain notes the route's upstreams, and reports whether they may be asked.
func (r route) explain(q *pipeline.Query) bool {
	t := q.Trace()
	t.Use(r.line)
	t.Onward = pipeline.Onward{Name: q.Name, Type: q.Type}
	var names []string
	for _, s := range r.group.Statuses() {
		if t.Onward.Upstreams = append(t.Onward.Upstreams, s.Address); s.Trouble != nil {
			t.Notef("avoids %s: %v", s.Address, s.Trouble)
		}
		names = append(names, s.Address.String())
	}
	for _, d := range r.destinations {
		if d.host != "" {
			t.Onward.Hosts = append(t.Onward.Hosts, d.host)
		}
	}
	if r.offline {
		names = r.written()
	}
	if t.Retracing() {
		t.Notef("got it from %s", strings.Join(names, " or "))
	} else if t.NoUpstream {
		t.Notef("would ask %s", strings.Join(names, " or "))
	}
	t.Unasked = t.Unasked || t.NoUpstream
	return !t.NoUpstream
}

// written names the upstreams as the Corefile does, for a machine that is not the one to serve it.
func (r *rule) written() (names []string) {
	for _, d := range r.destinations {
		if d.file != "" {
			names = append(names, "a nameserver in "+d.file)
		} else {
			names = append(names, cmp.Or(d.host, d.Address.String()))
		}
	}
	return slices.Compact(names)
}

func noteOutcome(t *pipeline.Trace, o *upstream.Outcome) {
	if o.Err != nil {
		t.Notef("asks %s over %s, and gets no reply", o.Remote, o.Protocol)
		return
	}
	t.Notef("asks %s over %s, which answers %s in %.1f ms", o.Remote, o.Protocol, wire.RcodeName(wire.Rcode(o.Reply)),
		float64(o.Took)/float64(time.Millisecond))
}

func forwarding(o *upstream.Outcome) pipeline.Forwarding {
	failed := o.Err != nil || wire.Rcode(o.Reply) == dns.RcodeServerFailure || wire.Rcode(o.Reply) == dns.RcodeRefused
	return pipeline.Forwarding{To: o.Remote, Took: o.Took, OverUDP: o.Protocol == upstream.UDP, Failed: failed}
}

// Upstreams implements plugin.UpstreamHolder.
func (f *forwarder) Upstreams() (all []plugin.Upstream) {
	for _, r := range f.routes {
		for _, s := range r.group.Statuses() {
			u := plugin.Upstream{Address: s.Address}
			if s.Trouble != nil {
				u.Trouble = s.Trouble.Error()
			}
			all = append(all, u)
		}
	}
	return all
}
