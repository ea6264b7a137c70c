// Package whoami tells each client the address, port and transport that its query came from.
package whoami

import (
	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

const name = "whoami"

// Directive returns the whoami directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: name, Repeats: true, Parse: func(*plugin.Setup) plugin.Builder { return build }}
}

func build(*plugin.Env, pipeline.Handler) (pipeline.Handler, error) {
	return pipeline.HandlerFunc(serve), nil
}

func serve(q *pipeline.Query) *pipeline.Answer {
	if !q.WantsInternet() {
		return q.Refuse()
	}
	client, a := q.Client(), q.Answer(name)
	a.Authoritative = true
	a.Extra = []dns.RR{pipeline.AddressRecord(q.Name, 0, client.Remote.Addr())}
	service := dnsname.Join("_"+client.Transport.String(), q.Name)
	if _, err := dnsname.ParseZone(service); err == nil { // The longest names leave no room for a label.
		a.Extra = append(a.Extra, &dns.SRV{Hdr: pipeline.Header(service, dns.TypeSRV, 0), Port: client.Remote.Port(), Target: "."})
	}
	return a
}
