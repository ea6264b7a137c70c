package differential

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/test/internal/casefile"
	"github.com/keeldns/keeldns/test/internal/objects"
)

func TestGenerateFollowsTheSeed(t *testing.T) {
	for seed := range uint64(20) {
		c := Generate(seed)
		if !bytes.Equal(c.Format(), Generate(seed).Format()) {
			t.Errorf("seed %d gives two cases", seed)
		}
		cluster, err := c.File("cluster.yaml")
		if err == nil {
			_, err = objects.Parse(cluster)
		}
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestJudge(t *testing.T) {
	const (
		soa      = "\nns cluster.local. 5 IN SOA ns.dns.cluster.local. hostmaster.cluster.local. 0 1 2 3 4"
		noData   = "NOERROR aa" + soa
		nxdomain = "NXDOMAIN aa" + soa
		web      = "NOERROR aa\nan web.shop.svc.cluster.local. 5 IN A 10.96.1.1"
	)
	evidence := casefile.Step{Line: "query A web.shop.svc.cluster.local", Want: strings.Split(web, "\n")}
	for name, test := range map[string]struct{ query, want, got, excuse string }{
		"name above a known one":   {"TXT shop.svc.cluster.local", nxdomain, noData, "name-exists"},
		"name that nothing shows":  {"TXT gone.svc.cluster.local", nxdomain, noData, ""},
		"records gone":             {"A web.shop.svc.cluster.local tcp", web, noData, ""},
		"SOA of an absent name":    {"SOA gone.svc.cluster.local", noData, nxdomain, "absent-name-soa"},
		"SOA of a known name":      {"SOA web.shop.svc.cluster.local", noData, nxdomain, ""},
		"OPT unasked":              {"A a.test", "REFUSED edns", "REFUSED", "no-opt-without-edns"},
		"OPT asked for":            {"A a.test do", "REFUSED edns", "REFUSED", ""},
		"an ExternalName's alias":  {"MX payments.shop.svc.cluster.local", noData, "NOERROR aa\nan payments. 5 IN CNAME pay.example.com.", "alias-for-every-type"},
		"an alias to another name": {"MX payments.shop.svc.cluster.local", noData, "NOERROR aa\nan payments. 5 IN CNAME www.example.com.", ""},
		"owner restored":           {"A web.old.test", web, "NOERROR aa\nan web.old.test. 5 IN A 10.96.1.1", "rewrite-restores-name"},
		"and the address changed":  {"A web.old.test", web, "NOERROR aa\nan web.old.test. 5 IN A 10.96.1.2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			steps := func(output string) []casefile.Step {
				return []casefile.Step{evidence, {Line: "query " + test.query, Want: strings.Split(output, "\n")}}
			}
			c := &casefile.Case{Files: []casefile.File{{Name: "Corefile", Text: "rewrite"}}, Steps: steps(test.want)}
			v := Judge(c, steps(test.got))
			if !slices.Equal(v.Excused, strings.Fields(test.excuse)) || (len(v.Differences) == 0) != (test.excuse != "") {
				t.Errorf("got %+v, want the excuse %q", v, test.excuse)
			}
		})
	}
}
