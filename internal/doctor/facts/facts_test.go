package facts

import (
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/survey"
)

const stamp = "2026-01-02T12:00:00.5Z "

func stamped(lines ...string) string { return stamp + strings.Join(lines, "\n"+stamp) }

func TestParseLog(t *testing.T) {
	at := time.Date(2026, 1, 2, 12, 0, 0, 5e8, time.UTC)
	const (
		begins, ends = "[INFO] Reloading", "[INFO] Reloading complete"
		stock, ours  = "[ERROR] Restart failed: port in use", "[ERROR] Reloading failed; the previous Corefile goes on serving"
		cause, loop  = "[ERROR] Corefile:3: port in use", "[FATAL] plugin/loop: Loop (a -> b) detected"
		query        = `[INFO] 10.0.0.1:5 - 7 "A IN ` + loop + stock + `"`
	)
	for _, c := range []struct {
		about, text string
		want        Log
	}{
		{"nothing", "", Log{}},
		{"CoreDNS refuses", stamped(begins, stock), Log{Reloaded: at, Refusal: stock, Last: stock}},
		{"and then takes one", stamped(stock, begins, ends), Log{Reloaded: at, Last: ends}},
		{"keeldns refuses", stamped(begins, cause, "[ERROR] plugin/errors: 2 a. A: timeout", ours), Log{Reloaded: at, Refusal: cause, Last: ours}},
		{"an error from before the reload", stamped(cause, begins, ours), Log{Reloaded: at, Refusal: ours, Last: ours}},
		{"a loop", stamped(loop) + "\r\n" + stamp + "\n", Log{Loop: loop, Last: loop}},
		{"a client's text", stamped(query), Log{Last: query}},
		{"a line that was cut", stamped(begins) + "\n2026-01-0", Log{Last: begins}},
	} {
		t.Run(c.about, func(t *testing.T) {
			if got := ParseLog(c.text); got != c.want {
				t.Errorf("got  %+v\nwant %+v", got, c.want)
			}
		})
	}
}

func FuzzParseLog(f *testing.F) {
	f.Add(stamped("[INFO] Reloading", "[ERROR] x", "[ERROR] Reloading failed", strings.Repeat("é", 1000)))
	f.Fuzz(func(t *testing.T, text string) {
		if log := ParseLog(text); len(log.Last) > 2*maxLogLine || log.Refusal != "" && log.Last == "" {
			t.Errorf("got %+v", log)
		}
	})
}

func TestParseMetrics(t *testing.T) {
	type counts = map[string]float64
	for _, c := range []struct {
		about, text string
		want        func(*Metrics)
		wantError   string
	}{
		{about: "CoreDNS 1.8", text: `coredns_build_info{version="1"} 1
coredns_forward_healthcheck_failures_total{to="a"} 3
coredns_forward_responses_total{to="a",rcode="NXDOMAIN"} 2
coredns_forward_responses_total{to="a",rcode="SERVFAIL"} 5
coredns_dns_requests_total{zone=".",type="NSEC3",proto="tcp"} 1
coredns_dns_requests_total{zone=".",type="NSEC3",proto="udp"} 1
coredns_dns_requests_total{zone=".",type="A"} 9
go_memstats_sys_bytes 10
go_memstats_heap_released_bytes 4
`, want: func(m *Metrics) {
			m.FailedProbes, m.GoodReplies, m.Traces, m.Memory = counts{"a": 3}, counts{"a": 2}, counts{".": 2}, 6
		}},
		{about: "keeldns", text: `coredns_build_info{version="1"} 1
keeldns_memory_limit_bytes 0
keeldns_forward_upstream_unusable{to="a",reason="down"} 0
keeldns_forward_upstream_unusable{to="b",reason="down"} 1
keeldns_forward_upstream_unusable{to="c",reason="loop"} 2
# TYPE coredns_proxy_request_duration_seconds histogram
coredns_proxy_request_duration_seconds_count{to="a",rcode="REFUSED"} 7
`, want: func(m *Metrics) {
			m.Server, m.Down["b"], m.Looping["c"], m.Replies = survey.Keeldns, true, true, counts{"a": 7}
		}},
		{about: "another program", text: "up 1\n", wantError: "not those of keeldns or CoreDNS"},
		{about: "a web page", text: "<html>\n", wantError: "reading its metrics: text format parsing error in line 1"},
	} {
		t.Run(c.about, func(t *testing.T) {
			got, err := ParseMetrics(strings.NewReader(c.text))
			if c.want == nil || err != nil {
				if c.wantError == "" || !strings.Contains(fmt.Sprint(err), c.wantError) {
					t.Errorf("got the error %v, want %q", err, c.wantError)
				}
				return
			}
			want, _ := ParseMetrics(strings.NewReader("coredns_build_info{version=\"1\"} 1\n"))
			if c.want(want); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func configOf(t *testing.T, server survey.Server, corefile string) (*survey.Workload, *Config) {
	w := &survey.Workload{Program: survey.Program{Server: server, Container: new(corev1.Container)}, Pods: []*survey.Pod{{}}}
	files := &survey.Files{Corefile: "/Corefile", ByPath: map[string]survey.File{"/Corefile": {Text: corefile, Meta: &w.ObjectMeta}}}
	config, err := ConfigOf(new(survey.DNS), w, files)
	if err != nil || !config.Verdict.OK {
		t.Fatal(err, config)
	}
	return w, config
}

func TestLag(t *testing.T) {
	const cached = ". {\nkubernetes cluster.local {\nttl 30\n}\ncache\n}"
	for _, c := range []struct {
		about    string
		server   survey.Server
		corefile string
		want     time.Duration
	}{
		{"CoreDNS's cache", survey.CoreDNS, cached, 35 * time.Second},
		{"its usual TTL", survey.CoreDNS, "cluster.local {\nkubernetes\ncache\n}", 10 * time.Second},
		{"no cache", survey.CoreDNS, strings.Replace(cached, "cache", "", 1), 5 * time.Second},
		{"keeldns is never staler than its watch", survey.Keeldns, cached, 5 * time.Second},
	} {
		t.Run(c.about, func(t *testing.T) {
			w, config := configOf(t, c.server, c.corefile)
			if got := (&Cluster{Configs: map[*survey.Workload]Try[*Config]{w: {Value: config}}}).lag(); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestSurvivesLoop(t *testing.T) {
	answered := &Metrics{Server: survey.CoreDNS, GoodReplies: map[string]float64{netip.MustParseAddrPort("192.0.2.1:53").String(): 1}}
	for _, c := range []struct {
		about, lines string
		metrics      *Metrics
		want         bool
	}{
		{"an upstream that has answered", "forward . 192.0.2.1", answered, true},
		{"and one that has not", "forward . 192.0.2.1 192.0.2.2", answered, false},
		{"upstreams from a file", "forward . /etc/resolv.conf", answered, false},
		{"loop", "forward . 192.0.2.2\nloop", answered, true},
		{"max_concurrent", "forward . 192.0.2.2 {\nmax_concurrent 9\n}", nil, true},
		{"no metrics", "forward . 192.0.2.1", nil, false},
		{"keeldns under CoreDNS's name", "forward . 192.0.2.2", &Metrics{Server: survey.Keeldns}, true},
	} {
		t.Run(c.about, func(t *testing.T) {
			w, config := configOf(t, survey.CoreDNS, ". {\n"+c.lines+"\n}")
			q := questioner{Visit: &Visit{Pod: &survey.Pod{Program: w.Program}, Before: c.metrics}}
			if got := q.survivesLoop(config.Forwards()[0]); got != c.want {
				t.Errorf("got %t, want %t", got, c.want)
			}
		})
	}
}

func TestChoose(t *testing.T) {
	for _, c := range []struct {
		about string
		// pods has r for a ready one, R for one that has also restarted, and n for one that is not ready.
		pods string
		most int
		want string
	}{
		{"all fit", "rnr", 5, "nrr"},
		{"restarts first", "rrrR", 2, "Rr"},
		{"half are left to ready ones", "nnnnrrr", 4, "nnrr"},
		{"unless there are few", "nnnnr", 4, "nnnr"},
		{"one", "nr", 1, "r"},
	} {
		t.Run(c.about, func(t *testing.T) {
			var pods []*survey.Pod
			for _, kind := range c.pods {
				p := &survey.Pod{Pod: new(corev1.Pod), Program: survey.Program{Container: new(corev1.Container)}}
				if p.Name = string(kind); kind != 'n' {
					p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
				}
				if kind == 'R' {
					p.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 1}}
				}
				pods = append(pods, p)
			}
			got := ""
			for _, p := range choose(pods, c.most) {
				got += p.Name
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
