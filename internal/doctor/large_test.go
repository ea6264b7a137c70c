package doctor

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/kube"
)

// largeAPI stands in for the API server of a cluster with 1,000 Nodes, each with an agent, 10,000 Services and
// 30,000 Pods. It reaches no pod, and it counts the requests that it gets and the pods that it gives.
type largeAPI struct {
	lists                map[string][]string
	requests, podsListed atomic.Int64
	// lostAsked is of the agent whose node is down.
	lostAsked atomic.Bool
}

func newLargeAPI() *largeAPI {
	many := func(n int, format string) (items []string) {
		for i := range n {
			items = append(items, strings.ReplaceAll(format, "#", strconv.Itoa(i)))
		}
		return items
	}
	w := newWorld()
	w.addAgents()
	w.agents.Spec.Selector = w.deployment.Spec.Selector.DeepCopy()
	w.agents.Spec.Selector.MatchLabels["k8s-app"] = "local"
	template := &w.agents.Spec.Template
	images := strings.Join(many(50, `{"names":["registry.example/team/app#@sha256:`+strings.Repeat("0", 64)+`"],"sizeBytes":123456789}`), ",")
	return &largeAPI{lists: map[string][]string{
		"/api/v1/namespaces/kube-system/services?":             {asJSON(w.service)},
		"/apis/apps/v1/namespaces/kube-system/deployments?":    {asJSON(w.deployment)},
		"/apis/apps/v1/namespaces/kube-system/daemonsets?":     {asJSON(w.agents)},
		"/api/v1/namespaces/kube-system/pods?k8s-app=kube-dns": mapped(podsOn(w.replicaNodes, "dns", "ReplicaSet", "coredns-h", &w.deployment.Spec.Template), asJSON),
		"/api/v1/namespaces/kube-system/pods?k8s-app=local":    mapped(podsOn(append(many(999, "n#"), "lost"), "local", "DaemonSet", "local", template), asJSON),
		"/api/v1/nodes?":    many(1000, `{"metadata":{"name":"n#"},"status":{"conditions":[{"type":"Ready","status":"True"}],"images":[`+images+`]}}`),
		"/api/v1/services?": many(10_000, `{"metadata":{"namespace":"shop","name":"s#"},"spec":{"clusterIPs":["10.96.1.1"],"ports":[{"port":80}]}}`),
		"/api/v1/pods?":     many(30_000, `{"metadata":{"name":"p#"}}`),
	}}
}

func (a *largeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.requests.Add(1)
	limit, err := strconv.Atoi(r.FormValue("limit"))
	switch {
	case strings.HasSuffix(r.URL.Path, "/proxy/configz"):
		fmt.Fprint(w, `{"kubeletconfig":{"clusterDNS":["10.96.0.10"],"clusterDomain":"cluster.local"}}`)
	case strings.Contains(r.URL.Path, "/configmaps/"):
		fmt.Fprintf(w, `{"data":{"Corefile":%q,"Corefile.base":%q}}`, soundCorefile, agentCorefile)
	case strings.Contains(r.URL.Path, "/local-1000/"):
		a.lostAsked.Store(true)
	case r.FormValue("resourceVersion") == "0": // No DNS is outside kube-system.
		fmt.Fprint(w, "{}")
	case err != nil:
		w.WriteHeader(http.StatusForbidden)
	default:
		items := a.lists[r.URL.Path+"?"+r.FormValue("labelSelector")]
		from, _ := strconv.Atoi(cmp.Or(r.FormValue("continue"), "0"))
		to, next := min(from+limit, len(items)), ""
		if to < len(items) {
			next = strconv.Itoa(to)
		}
		if strings.HasSuffix(r.URL.Path, "/pods") {
			a.podsListed.Add(int64(to - from))
		}
		fmt.Fprintf(w, `{"metadata":{"continue":%q,"remainingItemCount":%d},"items":[%s]}`, next, len(items)-to, strings.Join(items[from:to], ","))
	}
}

func (a *largeAPI) examiner(t testing.TB) func() Report {
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	client, err := kube.New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return func() Report {
		cluster, err := facts.Gather(t.Context(), client, Options{}.Needs(20))
		if err != nil {
			t.Fatal(err)
		}
		return Judge(cluster, Options{})
	}
}

func TestLargeCluster(t *testing.T) {
	api := newLargeAPI()
	text := printed(api.examiner(t)())
	const want = "…the pods of 1000 nodes ask 10.96.0.10…no agent serves n999, since…is enough for 10000 Services and 30000 pods"
	if !resembles(text, want) || strings.Count(text, "\n") > 40 {
		t.Errorf("got\n%s\nwant at most 40 lines with %s", text, want)
	}
	if api.lostAsked.Load() {
		t.Error("a pod on a lost node was looked into")
	}
	// Besides one for each kubelet, there are pages of lists, and a few for each of the 22 pods that are visited.
	if requests, pods := api.requests.Load(), api.podsListed.Load(); requests > 1000+40+22*5 || pods != 2+1000+1 {
		t.Errorf("made %d requests and read %d pods", requests, pods)
	}
}

func BenchmarkLargeCluster(b *testing.B) {
	examine := newLargeAPI().examiner(b)
	b.ReportAllocs()
	for b.Loop() {
		examine()
	}
}
