package forward

import (
	"crypto/tls"
	"net/http"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/upstream"
)

const name = "forward"

// defaultConcurrent is twice kubeadm's max_concurrent, and some 16 MiB of waiting queries.
const defaultConcurrent = 2000

// Directive returns the forward directive.
func Directive() plugin.Directive { return plugin.Directive{Name: name, Repeats: true, Parse: parse} }

// rule is one forward line.
type rule struct {
	line         pipeline.Rule
	from, except dnsname.Zones
	destinations []destination
	config       upstream.Config

	forceTCP, preferUDP bool
	next                []int
	nextOnNoData        bool
	serverName          string
	resolvers           []netip.AddrPort
}

func parse(s *plugin.Setup) plugin.Builder {
	s.Settings.AnyClass = true
	var rules []*rule
	taken := map[string]bool{}
	for _, line := range s.Lines {
		r := parseRule(s, line)
		r.line = pipeline.RuleOf(line.Directive)
		warn(s, line, r, taken)
		rules = append(rules, r)
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return build(env, s.Source, rules, next)
	}
}

func parseRule(s *plugin.Setup, line *corefile.Args) *rule {
	r := &rule{from: line.Zone("the zone to forward"), config: upstream.Config{
		Policy: upstream.Random, ReadTimeout: 2 * time.Second, MaxAttempts: -1,
		MaxFails: 2, ProbeEvery: 500 * time.Millisecond, ProbeName: ".", ProbeRecurses: true,
		Expire: 10 * time.Second, HTTPMethod: http.MethodPost, TLS: &tls.Config{MinVersion: tls.VersionTLS12},
	}}
	if !line.More() {
		line.Errorf("the upstream is missing").Hint(`write "forward ZONE UPSTREAM...", such as "forward . /etc/resolv.conf"`)
	}
	line.Options(r.options(s))
	r.destinations = parseDestinations(s, line, r.serverName)
	if r.config.MaxAge > 0 && r.config.MaxAge < r.config.Expire {
		line.Errorf("max_age (%s) must not be less than expire (%s)", r.config.MaxAge, r.config.Expire)
	}
	if r.config.MaxConcurrent == 0 {
		r.config.MaxConcurrent = defaultConcurrent
	}
	r.config.ProbeOverTCP, r.config.Replicated = r.forceTCP, r.forceTCP
	r.config.TLS.ClientSessionCache = tls.NewLRUClientSessionCache(maxDestinations)
	return r
}

func (r *rule) options(s *plugin.Setup) corefile.Options {
	c := &r.config
	count := func(into *int) func(*corefile.Args) {
		return func(o *corefile.Args) { *into = o.Int("the number", 0, corefile.NoMax) }
	}
	duration := func(into *time.Duration, least time.Duration) func(*corefile.Args) {
		return func(o *corefile.Args) { *into = o.Duration("the time", least) }
	}
	flag := func(into *bool) func(*corefile.Args) { return func(*corefile.Args) { *into = true } }
	return corefile.Options{
		"force_tcp":                        flag(&r.forceTCP),
		"prefer_udp":                       flag(&r.preferUDP),
		"next_on_nodata":                   flag(&r.nextOnNoData),
		"failfast_all_unhealthy_upstreams": flag(&c.FailFast),
		"max_fails":                        count(&c.MaxFails),
		"max_connect_attempts":             count(&c.MaxAttempts),
		"max_concurrent":                   count(&c.MaxConcurrent),
		"max_idle_conns":                   count(&c.MaxIdle),
		"expire":                           duration(&c.Expire, 0),
		"max_age":                          duration(&c.MaxAge, 0),
		"read_timeout":                     duration(&c.ReadTimeout, time.Millisecond),
		"health_check":                     r.parseHealthCheck,
		"tls":                              func(o *corefile.Args) { r.parseTLS(s, o) },
		"tls_servername":                   func(o *corefile.Args) { r.serverName = o.Word("the name") },
		"source_address":                   func(o *corefile.Args) { c.Source = o.Address("the source") },
		"doh_method":                       func(o *corefile.Args) { c.HTTPMethod = o.OneOf("the method", http.MethodPost, http.MethodGet) },
		"next":                             func(o *corefile.Args) { r.next = append(r.next, parseRcodes(o, true)...) },
		"failover":                         func(o *corefile.Args) { c.Failover = append(c.Failover, parseRcodes(o, false)...) },
		"except": func(o *corefile.Args) {
			r.except = append(append(r.except, o.Zone("the zone")...), o.Zones(nil)...)
		},
		"policy": func(o *corefile.Args) {
			c.Policy = upstream.Policy(o.OneOf("the policy", string(upstream.Random), string(upstream.RoundRobin), string(upstream.Sequential)))
		},
		"resolver": func(o *corefile.Args) {
			for _, word := range o.Some("the resolver") {
				address, ok := parseAddress(word, 53)
				if r.resolvers = append(r.resolvers, address); !ok {
					o.Errorf("%q is not IP or IP:PORT", word)
				}
			}
		},
	}
}

func parseRcodes(o *corefile.Args, successAllowed bool) (rcodes []int) {
	for more := true; more; more = o.More() {
		rcode := o.Rcode("the response code")
		if rcodes = append(rcodes, rcode); rcode == dns.RcodeSuccess && !successAllowed {
			o.Errorf("NOERROR is no reason to fail over")
		}
	}
	return rcodes
}

func (r *rule) parseHealthCheck(o *corefile.Args) {
	r.config.ProbeEvery = o.Duration("the interval", 0)
	for o.More() {
		if o.OneOf("the setting", "no_rec", "domain") == "no_rec" {
			r.config.ProbeRecurses = false
		} else {
			r.config.ProbeName = o.Zone("the domain")[0]
		}
	}
}

func (r *rule) parseTLS(s *plugin.Setup, o *corefile.Args) {
	if o.Left() >= 2 {
		r.config.TLS.Certificates = s.KeyPair(o, o.Word("the certificate"), o.Word("the key"))
	}
	if o.More() {
		r.config.TLS.RootCAs = s.CertPool(o, o.Word("the CA"))
	}
}
