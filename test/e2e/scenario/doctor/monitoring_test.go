//go:build e2e && linux

package doctor

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/keeldns/keeldns/deploy/operator"

	"github.com/keeldns/keeldns/test/e2e/cluster"
)

const (
	monitoringFiles   = "deploy/helm/keeldns/files/monitoring/"
	prometheusAddress = "127.0.0.1:9090"
)

//go:embed testdata/prometheus.yaml
var prometheusConfig string

// prometheus is a real one, which scrapes the replicas, the node agents and the operator, and has the alert rules.
type prometheus struct {
	*patient
	client http.Client
}

type job struct {
	Name, Namespace, Pods string
	Port                  int
}

func (p *patient) startPrometheus(t *testing.T) *prometheus {
	manifest, err := operator.Manifest(keeldnsImage)
	cluster.Check(t, err)
	p.Apply(t, string(manifest)) // With no resource it changes nothing.

	rules, _ := checkoutFile(t, monitoringFiles+"alerts.yaml")
	var config strings.Builder
	cluster.Check(t, template.Must(template.New("").Parse(prometheusConfig)).Execute(&config, struct {
		Rules, Kubeconfig string
		Jobs              []job
	}{rules, filepath.Join(p.Dir(), "view.kubeconfig"), []job{
		{"replicas", "kube-system", "coredns", 9153},
		{"agents", "kube-system", "node-local-dns", 9253},
		{"agents-own", "kube-system", "node-local-dns", 9353},
		{"operator", operator.Namespace, operator.Name, 8080},
	}}))
	path := filepath.Join(p.Dir(), "prometheus.yaml")
	cluster.Check(t, os.WriteFile(path, []byte(config.String()), 0o600))
	cluster.Check(t, p.Daemon(p.Control, "prometheus", "--config.file="+path, "--storage.tsdb.path=/run/prometheus", "--web.listen-address="+prometheusAddress))
	return &prometheus{p, http.Client{Transport: &http.Transport{DialContext: p.Control.Dial}}}
}

func get[T any](p *prometheus, path string, query url.Values) (T, error) {
	var reply struct {
		Data  T
		Error string
	}
	response, err := p.client.Get("http://" + prometheusAddress + "/api/v1/" + path + "?" + query.Encode())
	if err != nil {
		return reply.Data, err
	}
	defer response.Body.Close()
	if err = json.NewDecoder(response.Body).Decode(&reply); err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply.Data, err
}

type labelSet map[string]string

// evaluate gives the labels of each result.
func (p *prometheus) evaluate(expression string) (results []labelSet, err error) {
	data, err := get[struct{ Result []struct{ Metric labelSet } }](p, "query", url.Values{"query": {expression}})
	for _, result := range data.Result {
		results = append(results, result.Metric)
	}
	return results, err
}

type rule struct {
	Name, Query, Health, LastError string
	Annotations                    map[string]string
	Alerts                         []struct{ Annotations map[string]string }
}

func (p *prometheus) rules() (rules []rule, err error) {
	data, err := get[struct{ Groups []struct{ Rules []rule } }](p, "rules", nil)
	for _, group := range data.Groups {
		rules = append(rules, group.Rules...)
	}
	if err == nil && len(rules) == 0 {
		err = errors.New("no rule is loaded")
	}
	return rules, err
}

// expectAlerts waits for these alerts to be pending or firing. Without any, it waits for none to be.
func (p *prometheus) expectAlerts(t *testing.T, want ...string) {
	p.Eventually(t, func() error {
		if jobs, err := p.evaluate(`count by (job) (keeldns_memory_limit_bytes or keeldns_node_serving or up{job="operator"} == 1)`); len(jobs) < 4 {
			return errors.Join(err, fmt.Errorf("only %v are scraped", jobs))
		}
		rules, err := p.rules()
		for _, r := range rules {
			if wanted, active := slices.Contains(want, r.Name), len(r.Alerts) > 0; r.Health != "ok" || wanted && !active || active && want == nil {
				return fmt.Errorf("%s has the health %s %s, and the alerts %v", r.Name, r.Health, r.LastError, r.Alerts)
			}
			for _, alert := range r.Alerts {
				if description := alert.Annotations["description"]; strings.Contains(description, "<") {
					t.Fatalf("%s says: %s", r.Name, description)
				}
			}
		}
		return err
	})
}

var (
	selectorPattern = regexp.MustCompile(`\b(?:(?:coredns|keeldns|go|process)_\w+|up\b)(?:\{[^}]*\})?`)
	groupingPattern = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	legendPattern   = regexp.MustCompile(`\{\{(?: \$labels\.)?(\w+) ?\}\}`)
	variablePattern = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	// What a query has besides selectors and labels, so that no metric goes unseen by selectorPattern.
	grammarPattern = regexp.MustCompile(`\b(sum|count|max|min|topk|rate|increase|absent|vector|histogram_quantile|last_over_time|and|or|bool)\b|\[\w+\]`)
)

// testQueries holds each query of the dashboard and the rules against the series that the real programs have given.
func (p *prometheus) testQueries(t *testing.T) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	_, text := checkoutFile(t, monitoringFiles+"dashboard.json")
	cluster.Check(t, json.Unmarshal([]byte(strings.NewReplacer("$job", ".+", "$instance", ".+", "$__rate_interval", "5m").Replace(text)), &dashboard))
	queries := 0
	try := func(name, expression, legend string, needsResult bool) {
		queries++
		p.Eventually(t, func() error {
			if err := p.checkQuery(expression, legend, needsResult); err != nil {
				return fmt.Errorf("%s: %s: %w", name, expression, err)
			}
			return nil
		})
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			parts := variablePattern.FindStringSubmatch(variable.Query)
			try(variable.Name, parts[1], "{{"+parts[2]+"}}", true)
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			try(panel.Title, target.Expr, target.LegendFormat, true)
		}
	}
	rules, err := p.rules()
	cluster.Check(t, err)
	_, page := checkoutFile(t, "docs/monitoring.md")
	for _, r := range rules {
		try(r.Name, r.Query, strings.Join(slices.Collect(maps.Values(r.Annotations)), " "), false)
		if !strings.Contains(page, "`"+r.Name+"`") {
			t.Errorf("docs/monitoring.md lacks %s", r.Name)
		}
	}
	t.Logf("%d queries, of which %d are rules", queries, len(rules))
}

func (p *prometheus) checkQuery(expression, legend string, needsResult bool) error {
	results, err := p.evaluate(expression)
	if err != nil {
		return err
	} else if needsResult && len(results) == 0 {
		return errors.New("it gives nothing")
	}
	// Prometheus gives a rule back without the space.
	expression = strings.NewReplacer("by(", "by (", "on(", "on (").Replace(expression)
	known := labelSet{}
	for _, selector := range selectorPattern.FindAllString(expression, -1) {
		series, err := get[[]labelSet](p, "series", url.Values{"match[]": {selector}})
		if len(series) == 0 {
			return errors.Join(err, fmt.Errorf("no program has %s", selector))
		}
		for _, labels := range series {
			maps.Copy(known, labels)
		}
	}
	rest := grammarPattern.ReplaceAllString(groupingPattern.ReplaceAllString(selectorPattern.ReplaceAllString(expression, ""), ""), "")
	if word := regexp.MustCompile(`[a-zA-Z_]\w*`).FindString(rest); word != "" {
		return fmt.Errorf("this test does not know the word %s", word)
	}
	for _, grouping := range groupingPattern.FindAllStringSubmatch(expression, -1) {
		for label := range strings.SplitSeq(grouping[1], ", ") {
			if known[label] == "" {
				return fmt.Errorf("its metrics have no label %s", label)
			}
		}
	}
	if len(results) > 0 { // Then the label must also have come through.
		known = results[0]
	}
	for _, label := range legendPattern.FindAllStringSubmatch(legend, -1) {
		if known[label[1]] == "" {
			return fmt.Errorf("it has no label %s to show", label[1])
		}
	}
	return nil
}
