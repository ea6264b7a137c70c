package alias_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/file"
	"github.com/keeldns/keeldns/internal/plugin/k8sexternal"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/rewrite"
	"github.com/keeldns/keeldns/internal/plugin/template"
	"github.com/keeldns/keeldns/internal/zone/zonetest"
)

const objects = `
kind: List
items:
- {kind: Service, metadata: {name: far}, spec: {type: ExternalName, externalName: far.example}}
- {kind: Service, metadata: {name: near}, spec: {type: ExternalName, externalName: far.default.svc.cluster.local}}
- {kind: Service, metadata: {name: lb}, spec: {clusterIP: 10.96.0.3}, status: {loadBalancer: {ingress: [{hostname: far.example}]}}}
`

const corefile = `. {
	rewrite cname old.cluster.local far.example
	template IN A template.test {
		answer "{{ .Name }} 5 IN CNAME far.example."
	}
	template IN A rewrite.test {
		answer "{{ .Name }} 5 IN CNAME old.cluster.local."
	}
	k8s_external ext
	kubernetes cluster.local
	outside
	FILE
}`

func TestATargetThatCannotBeLookedUp(t *testing.T) {
	failing := func(rcode int, cause string) pipeline.HandlerFunc {
		return func(q *pipeline.Query) *pipeline.Answer { return q.Fail(rcode, errors.New(cause)) }
	}
	for name, c := range map[string]struct {
		outside pipeline.HandlerFunc
		fails   bool
	}{
		"no upstream answers": {failing(dns.RcodeServerFailure, "i/o timeout"), true},
		"turned away":         {failing(dns.RcodeRefused, "concurrent queries exceeded maximum"), true},
		"not served here":     {(*pipeline.Query).Refuse, false},
		"no next plugin":      {nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			zonetest.Write(t, "objects.yaml", objects)
			zonetest.Write(t, "db", zonetest.Text(1, "a CNAME far.example."))
			outside := plugin.Directive{Name: "outside", Parse: func(*plugin.Setup) plugin.Builder {
				return func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
					return pipeline.HandlerFunc(func(q *pipeline.Query) *pipeline.Answer {
						if c.outside == nil || q.Name != "far.example." {
							return next.Serve(q)
						}
						return c.outside(q)
					}), nil
				}
			}}
			text, questions := strings.Replace(corefile, "FILE", "", 1), []string{
				"far.default.svc.cluster.local", "near.default.svc.cluster.local", "lb.default.ext", "template.test", "rewrite.test",
			}
			if c.outside != nil { // The file directive refuses other zones, so the end of the pipeline is never reached.
				text, questions = strings.Replace(corefile, "FILE", "file db test", 1), append(questions, "a.test")
			}
			s := plugintest.NewOn(t, &plugin.Host{Objects: "objects.yaml"}, text,
				rewrite.Directive(), template.Directive(), k8sexternal.Directive(), kubernetes.Directive(), outside, file.Directive())
			for _, question := range questions {
				got := s.Ask("A " + question)
				bare := got.Rcode == dns.RcodeSuccess && strings.Contains(got.String(), "CNAME far.example.")
				if c.fails && (got.Rcode != dns.RcodeServerFailure || s.Ask("A "+question).Replayed) || !c.fails && !bare {
					t.Errorf("%s got %s", question, got)
				}
			}
		})
	}
}
