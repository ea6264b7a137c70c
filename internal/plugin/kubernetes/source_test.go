package kubernetes

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

// gatedAPI is an API server with one Service. It answers only while it is open.
type gatedAPI struct {
	option   string
	service  atomic.Pointer[string]
	requests atomic.Int32
}

func newGatedAPI(t *testing.T) *gatedAPI {
	api := new(gatedAPI)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		service := api.service.Load()
		if service == nil {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		api.requests.Add(1)
		object := map[string]string{
			"/api/v1/namespaces": `{"metadata": {"name": "shop"}}`,
			"/api/v1/services":   `{"metadata": {"name": "` + *service + `", "namespace": "shop"}, "spec": {"clusterIP": "10.96.1.1"}}`,
		}[r.URL.Path]
		if object != "" {
			_, _ = io.WriteString(w, `{"type": "ADDED", "object": `+object+`}`)
		}
		_, _ = io.WriteString(w, `{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "1", "annotations": {"k8s.io/initial-events-end": "true"}}}}`)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	api.option = "endpoint " + server.URL
	return api
}

func (api *gatedAPI) open(service string) { api.service.Store(&service) }

func TestClusterNamesWaitForTheFirstSyncAndOthersDoNot(t *testing.T) {
	api := newGatedAPI(t)
	s := serveOn(t, new(plugin.Host), usualZones, api.option, "startup_timeout 1h", "fallthrough in-addr.arpa")
	forward, backward := s.Send(plugintest.NewQuery("A web.shop.svc.cluster.local")), s.Send(plugintest.NewQuery(reverse("10.96.1.1")))
	s.expect("TXT example.com", foreign)
	s.expect(reverse("192.0.2.1"), foreign)
	s.expect("A example.com.cluster.local", noName)
	if s.stage.Ready() {
		t.Error("ready before the sync")
	}
	api.open("web")
	if got := brief(forward()) + ", " + brief(backward()); got != "A 10.96.1.1, PTR web.shop" || !s.stage.Ready() {
		t.Errorf("got %s", got)
	}
	<-s.Warmups[0]
}

func TestNothingSaidBeforeTheSyncOutlastsIt(t *testing.T) {
	api := newGatedAPI(t)
	s := serveOn(t, new(plugin.Host), usualZones, api.option, "startup_timeout 1ms", "fallthrough in-addr.arpa")
	<-s.Warmups[0]
	if s.Expect("A web.shop.svc.cluster.local", "SERVFAIL").Replayed || !strings.Contains(s.Log(), "has not been read within 1ms") {
		t.Errorf("the failure was replayed, or is not in the log: %s", s.Log())
	}
	s.expect(reverse("10.96.1.1"), foreign)
	if s.Metric("keeldns_cluster_view_age_seconds") < 0.001 {
		t.Error("the view has no age")
	}
	api.open("web")
	<-s.stage.catalog.Synced()
	s.expect("A web.shop~", "A 10.96.1.1")
	s.expect(reverse("10.96.1.1"), "PTR web.shop")
}

func TestARestartAnswersFromTheSnapshot(t *testing.T) {
	api, folder := newGatedAPI(t), t.TempDir()
	api.open("web")
	first := serveOn(t, &plugin.Host{StateDir: folder}, usualZones, api.option)
	plugintest.Eventually(t, "a snapshot is saved", func() bool {
		saved, _ := filepath.Glob(folder + "/cluster-*")
		return len(saved) == 1
	})
	first.End()

	api.service.Store(nil)
	s := serveOn(t, &plugin.Host{StateDir: folder}, usualZones, api.option, "startup_timeout 0s")
	s.expect("A web.shop~", "A 10.96.1.1")
	if !s.stage.Ready() || !strings.Contains(s.Log(), "Answering from a snapshot") {
		t.Errorf("not ready, or nothing in the log: %s", s.Log())
	}
	s.stage.catalog.Expire()
	s.Expect("A web.shop.svc.cluster.local", "SERVFAIL")

	api.open("heir")
	<-s.stage.catalog.Synced()
	s.expect("A web.shop~", noName)
	s.expect(reverse("10.96.1.1"), "PTR heir.shop")
}

func TestBlocksShareAWatch(t *testing.T) {
	api := newGatedAPI(t)
	api.open("web")
	block := " {\nkubernetes {\n" + api.option + "\n}\n}\n"
	s := plugintest.New(t, "a.test"+block+"b.test"+block, Directive())
	for _, zone := range []string{"a.test", "b.test"} {
		s.Expect("A web.shop.svc."+zone, "NOERROR aa; an web.shop.svc."+zone+". 5 IN A 10.96.1.1")
	}
	if got := api.requests.Load(); got != 3 {
		t.Errorf("got %d requests, want one for each of three kinds", got)
	}
}
