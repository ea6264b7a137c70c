package metadata_test

import (
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/metadata"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

// teller knows one label, and answers with what the query can see of it.
type teller struct{}

func (teller) Metadata(q *pipeline.Query, label string) (string, bool) {
	return q.Client().Remote.Addr().String(), label == "test/client"
}

func (teller) Serve(q *pipeline.Query) *pipeline.Answer {
	a := q.Authoritative("teller", dns.RcodeSuccess)
	if value, ok := q.Metadata("test/client"); ok {
		a.Answer = []dns.RR{&dns.TXT{Hdr: pipeline.Header(q.Name, dns.TypeTXT, 5), Txt: []string{value}}}
	}
	return a
}

func TestLabelsExistOnlyInItsZones(t *testing.T) {
	tell := plugin.Directive{Name: "teller", Parse: func(*plugin.Setup) plugin.Builder {
		return func(*plugin.Env, pipeline.Handler) (pipeline.Handler, error) { return teller{}, nil }
	}}
	s := plugintest.New(t, ". {\n metadata a.test\n teller\n}\nc.test {\n teller\n}", metadata.Directive(), tell)
	s.Expect("TXT a.test", `NOERROR aa; an a.test. 5 IN TXT "10.244.0.2"`)
	s.Expect("TXT a.test", `NOERROR aa; an a.test. 5 IN TXT "10.244.0.9"`, plugintest.From("10.244.0.9"))
	s.Expect("TXT c.test", "NOERROR aa")
	if !s.Expect("TXT b.test", "NOERROR aa").Replayed {
		t.Error("an answer that read no metadata was not replayed")
	}
}
