package apiserver

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// watcher is a running Source.
type watcher struct {
	*cluster.Store
	t        *testing.T
	registry *metrics.Registry

	mu  sync.Mutex
	log strings.Builder
}

func startWatcher(t *testing.T, config Config, scope cluster.Scope, adjust ...func(*Source)) *watcher {
	t.Helper()
	w := &watcher{Store: cluster.NewStore(scope), t: t, registry: metrics.NewRegistry()}
	output := logging.NewOutput(w)
	output.SetDebug(true)
	source, err := New(config, w.Store, output.Logger(), w.registry)
	must(t, err)
	for _, change := range adjust {
		change(source)
	}
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	running.Go(func() { source.Run(ctx) })
	t.Cleanup(func() {
		stop()
		if running.Wait(); t.Failed() {
			t.Log(w.logged())
		}
	})
	return w
}

func (w *watcher) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(p)
}

func (w *watcher) logged() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

func (w *watcher) expectLog(text string) {
	w.t.Helper()
	plugintest.Eventually(w.t, "the log has "+text, func() bool { return strings.Contains(w.logged(), text) })
}

// expect waits until the Store is Live, and has just these Services or ServiceImports in the namespace shop.
func (w *watcher) expect(kind cluster.Kind, names string) {
	w.t.Helper()
	plugintest.Eventually(w.t, fmt.Sprintf("the %ss are %q", kind, names), func() bool {
		var found []string
		for service := range w.AllServices(kind) {
			if service.Namespace() == "shop" {
				found = append(found, service.Name())
			}
		}
		return w.State(cluster.Untracked{}) == cluster.Live && strings.Join(found, " ") == names
	})
}

func (w *watcher) observations(metric string) (count float64) {
	for _, family := range mustHave(w.registry.Gather()) {
		for _, m := range family.GetMetric() {
			if family.GetName() == metric {
				count += m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
	}
	return count
}

// scripted is an API server whose answers about one resource the test gives. Other resources are empty.
type scripted struct {
	t        *testing.T
	config   Config
	requests chan *exchange
}

type exchange struct {
	*http.Request
	writer   http.ResponseWriter
	protobuf bool
	done     chan struct{}
}

func newScripted(t *testing.T, resource string, protobuf bool) *scripted {
	s := &scripted{t: t, requests: make(chan *exchange)}
	ending := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); protobuf {
			w.Header().Set("Content-Type", protobufType+";stream=watch")
		}
		e := &exchange{r, w, protobuf, make(chan struct{})}
		if !strings.HasSuffix(r.URL.Path, resource) {
			e.endList("1")
			<-r.Context().Done()
			return
		}
		select {
		case s.requests <- e:
		case <-ending:
		}
		select {
		case <-e.done:
		case <-ending:
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // It would tell of each spare connection that is dropped.
	server.StartTLS()
	t.Cleanup(func() {
		close(ending)
		server.Close()
	})
	s.config = Config{Server: server.URL, CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
	return s
}

// next waits for a request, whose query must have the given part.
func (s *scripted) next(query string) *exchange {
	s.t.Helper()
	select {
	case e := <-s.requests:
		if !strings.Contains(e.URL.RawQuery, query) {
			s.t.Fatalf("got a request with %s, want %s", e.URL.RawQuery, query)
		}
		return e
	case <-time.After(plugintest.Patience):
		s.t.Fatalf("no request with %s", query)
		return nil
	}
}

func (e *exchange) send(eventType string, object encodable) *exchange {
	_, _ = e.writer.Write(encodeEvent(eventType, object, e.protobuf))
	_ = http.NewResponseController(e.writer).Flush()
	return e
}

func (e *exchange) endList(version string) *exchange {
	return e.send(bookmark, &core.Service{ObjectMeta: meta.ObjectMeta{ResourceVersion: version, Annotations: map[string]string{listEndAnnotation: "true"}}})
}

func (e *exchange) reply(code int, object encodable) {
	e.writer.WriteHeader(code)
	_, _ = e.writer.Write(encodeObject(object, e.protobuf))
	e.end()
}

func (e *exchange) end() { close(e.done) }

func named(name, version string) *core.Service {
	return &core.Service{ObjectMeta: meta.ObjectMeta{Name: name, Namespace: "shop", ResourceVersion: version}, Spec: core.ServiceSpec{ClusterIP: "None"}}
}

func pageAt(version, next, name string) *core.ServiceList {
	return &core.ServiceList{ListMeta: meta.ListMeta{ResourceVersion: version, Continue: next}, Items: []core.Service{*named(name, "1")}}
}

const streamed = "sendInitialEvents=true"

func TestWatchesResumeAndListsAreMerged(t *testing.T) {
	bothEncodings(t, func(t *testing.T, protobuf bool) {
		server := newScripted(t, "/api/v1/services", protobuf)
		w := startWatcher(t, server.config, cluster.Scope{Labels: "a!=b"})
		first := server.next("labelSelector=a%21%3Db").send(added, named("a", "5")).send(added, named("b", "3")).endList("10")
		w.expect(cluster.Services, "a b")
		first.send(added, named("c", "11")).send(deleted, named("b", "12")).send(bookmark, named("", "20")).end()
		w.expect(cluster.Services, "a c")

		server.next("resourceVersion=20&").send(failed, &meta.Status{Code: http.StatusGone, Message: "too old"}).end()
		w.expectLog("Listing Services again: 410 Gone: too old")
		second := server.next(streamed).send(added, named("d", "30"))
		w.expect(cluster.Services, "a c d")
		second.send(added, named("a", "5")).endList("40").end()
		w.expect(cluster.Services, "a d")

		server.next("resourceVersion=40&").reply(http.StatusGatewayTimeout, &meta.Status{Message: "Timeout: Too large resource version: 40"})
		server.next(streamed).endList("2")
		w.expect(cluster.Services, "")
	})
}

func TestPagesAreTheFallBack(t *testing.T) {
	for name, fail := range map[string]func(*exchange){
		"refused": func(e *exchange) { e.reply(http.StatusUnprocessableEntity, &meta.Status{}) },
		"failed":  func(e *exchange) { e.send(failed, &meta.Status{Code: http.StatusInternalServerError}).end() },
		"cut":     func(e *exchange) { e.send(added, named("gone", "1")).end() },
		"ignored": func(e *exchange) { e.send(bookmark, named("", "1")) },
		"garbled": func(e *exchange) { e.send("WHAT", named("gone", "1")).end() },
	} {
		t.Run(name, func(t *testing.T) {
			bothEncodings(t, func(t *testing.T, protobuf bool) {
				server := newScripted(t, "services", protobuf)
				w := startWatcher(t, server.config, cluster.Scope{})
				fail(server.next(streamed))
				server.next("limit=500").reply(http.StatusOK, pageAt("9", "more", "a"))
				last := server.next("continue=more")
				if w.State(cluster.Untracked{}) != cluster.Unknown {
					t.Error("half a list counts as a sync")
				}
				last.reply(http.StatusOK, pageAt("9", "", "b"))
				server.next("resourceVersion=9&").send(added, named("c", "10"))
				w.expect(cluster.Services, "a b c")
			})
		})
	}
}

func TestASilentWatchIsRenewed(t *testing.T) {
	server := newScripted(t, "services", true)
	w := startWatcher(t, server.config, cluster.Scope{}, func(s *Source) { s.timing.silence = time.Second })
	server.next(streamed).endList("10")
	server.next("resourceVersion=10&").send(added, named("a", "11"))
	w.expect(cluster.Services, "a")
}

func TestRefusalsAreLoggedAndTheTokenIsReadAgain(t *testing.T) {
	server, token := newScripted(t, "services", true), filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(token, []byte("old\n"), 0o600))
	server.config.Token.File, server.config.Limits = token, Limits{QPS: 1000, InFlight: 2}
	w := startWatcher(t, server.config, cluster.Scope{})
	first := server.next(streamed)
	must(t, os.WriteFile(token+"~", []byte("new\n"), 0o600))
	must(t, os.Rename(token+"~", token))
	first.reply(http.StatusUnauthorized, &meta.Status{Message: "expired"})
	second := server.next(streamed).endList("1")
	if got := first.Header.Get("Authorization") + ", " + second.Header.Get("Authorization"); got != "Bearer old, Bearer new" {
		t.Errorf("got %s", got)
	}
	w.expectLog("Cannot follow Services, and will keep trying: 401 Unauthorized: expired")
	w.expectLog("Following Services again")
	w.expect(cluster.Services, "")
	for _, metric := range []string{"requests_total", "request_duration_seconds", "rate_limiter_duration_seconds"} {
		plugintest.Eventually(t, metric+" is 3", func() bool { return w.observations("coredns_kubernetes_rest_client_"+metric) == 3 })
	}
}

func TestProgrammingTimeIsMeasuredForChangesOnly(t *testing.T) {
	server := newScripted(t, "/apis/discovery.k8s.io/v1/endpointslices", true)
	w := startWatcher(t, server.config, cluster.Scope{Endpoints: true})
	slice := fullSlice.DeepCopy()
	slice.Labels[cluster.ServiceLabel], slice.Annotations[triggerAnnotation] = "web", time.Now().Format(time.RFC3339Nano)
	first := server.next(streamed).endList("1")
	<-w.Synced()
	w.Put(&cluster.Object{Kind: cluster.Services, Namespace: "shop", Name: "web"})
	first.send(failed, &meta.Status{Code: http.StatusGone}).end()
	server.next(streamed).send(added, slice).endList("2").send(modified, slice).end()
	server.next("resourceVersion=7&")
	if got := w.observations("coredns_kubernetes_dns_programming_duration_seconds"); got != 1 {
		t.Errorf("got %v observations", got)
	}
}
