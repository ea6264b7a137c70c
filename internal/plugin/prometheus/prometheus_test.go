package prometheus_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/prometheus"
)

func TestReplaysAreCounted(t *testing.T) {
	s := plugintest.New(t, "test {\nprometheus {\nruntime_metrics\n}\nanswer\n}", prometheus.Directive(),
		plugintest.Stub("answer", func(q *pipeline.Query) *pipeline.Answer { return q.Authoritative("answer", dns.RcodeNameError) }))
	for range 3 {
		s.Ask("A a.test")
		s.Ask("CAA "+strings.Repeat("long.", 20)+"test", plugintest.From("fd00::2"), plugintest.EDNS(1232, true))
	}
	page := httptest.NewRecorder()
	s.Endpoints[0].Handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	const site = `server="dns://:53",view="",zone="test."`
	for _, want := range []string{
		`coredns_dns_requests_total{family="1",proto="udp",server="dns://:53",type="A",view="",zone="test."} 3`,
		`coredns_dns_requests_total{family="2",proto="udp",server="dns://:53",type="other",view="",zone="test."} 3`,
		`coredns_dns_responses_total{plugin="answer",rcode="NXDOMAIN",` + site + `} 6`,
		`coredns_dns_do_requests_total{` + site + `} 3`,
		`coredns_dns_request_size_bytes_bucket{proto="udp",` + site + `,le="100"} 3`,
		`coredns_dns_request_size_bytes_bucket{proto="udp",` + site + `,le="200"} 6`,
		`coredns_dns_response_size_bytes_sum{proto="udp",` + site + `} 471`,
		`coredns_dns_request_duration_seconds_count{` + site + `} 6`,
		`keeldns_reply_table_hits_total 4`,
		`# TYPE go_sched_latencies_seconds histogram`,
	} {
		if !strings.Contains(page.Body.String(), want+"\n") {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestWebConfigProblems(t *testing.T) {
	path := filepath.Join(t.TempDir(), "web.yml")
	for content, want := range map[string]string{
		"basic_auth_users: {}":                                      "field basic_auth_users not found",
		"tls_server_config: {cert_file: a}":                         "cert_file and key_file are both needed",
		"tls_server_config: {min_version: TLS10}":                   "min_version must be TLS12 or TLS13",
		"tls_server_config: {cert_file: cert.pem, key_file: k.pem}": filepath.Join(filepath.Dir(path), "cert.pem"),
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := plugintest.Problems(". {\nprometheus {\ntls "+path+"\n}\n}", prometheus.Directive()); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", content, got)
		}
	}
}

func TestAPairSavedOnWindowsIsServedAsItWasChecked(t *testing.T) {
	t.Chdir(t.TempDir())
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{
		"web.yml":  []byte("tls_server_config: {cert_file: cert.pem, key_file: key.pem}"),
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	} {
		if err := os.WriteFile(name, append([]byte("\ufeff"), content...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s := plugintest.New(t, ". {\nprometheus {\ntls web.yml\n}\n}", prometheus.Directive())
	if _, err := s.Endpoints[0].TLS.GetCertificate(nil); err != nil {
		t.Error(err)
	}
}
