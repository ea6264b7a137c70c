package server_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestReloadsLoseNoQuery(t *testing.T) {
	_, forward, _ := slowUpstream(t)
	h := start(t, says("192.0.2.0"), forward, "health HTTP")
	var (
		clients  sync.WaitGroup
		done     atomic.Bool
		answered atomic.Int64
	)
	for _, network := range []string{"udp", "udp", "tcp"} {
		clients.Go(func() {
			for n := 0; !done.Load() && n < 2000; n++ {
				for _, name := range []string{"a.test", fmt.Sprint(n, ".test")} {
					if got := h.ask(network, name); !strings.HasPrefix(got, "192.0.2.") {
						t.Errorf("%s over %s: %s", name, network, got)
					}
				}
				answered.Add(1)
			}
		})
	}
	for i := range 20 {
		before, ip := answered.Load(), fmt.Sprint("192.0.2.", i+1)
		plugintest.Eventually(t, "the clients go on", func() bool { return answered.Load() > before || before == 6000 })
		if h.write(says(ip), forward, "health HTTP", "cache"); h.Reload() != nil {
			t.Error("a sound Corefile was refused")
		}
		if h.write("cahce"); h.Reload() == nil {
			t.Error("a wrong Corefile was accepted")
		}
		if h.expect("a.test", ip); h.get("/health") != "200 OK" {
			t.Errorf("the probe says %s", h.get("/health"))
		}
	}
	done.Store(true)
	clients.Wait()
	h.awaitLog(`Corefile:3: unknown directive "cahce"`)
}

func TestAWaitingQueryOutlivesItsCorefile(t *testing.T) {
	up, forward, release := slowUpstream(t)
	h, got := start(t, forward), make(chan string)
	go func(address string) { got <- askAt(address, "udp", "slow.test") }(h.dns)
	plugintest.Eventually(t, "the query waits", func() bool { return up.Asked("slow.test") > 0 })
	h.dns = freeAddress(t)
	if h.write(says("192.0.2.1")); h.Reload() != nil {
		t.Fatal("cannot move to another port")
	}
	h.expect("a.test", "192.0.2.1")
	if release(); <-got != "192.0.2.99" {
		t.Error("the query was lost")
	}
}

func TestAPortThatIsTakenLeavesTheOldCorefileServing(t *testing.T) {
	h := start(t, says("192.0.2.1"), "prometheus HTTP", "reload 2s 0")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	h.write(says("192.0.2.2"), "health "+taken.Addr().String())
	if err := h.Reload(); err == nil || !strings.Contains(err.Error(), "cannot serve /health") {
		t.Errorf("got %v", err)
	}
	h.expect("a.test", "192.0.2.1")
	if page := h.get("/metrics"); !strings.HasPrefix(page, "200") || strings.Contains(page, "coredns_reload_failed_total 0") {
		t.Error("the failure was not counted")
	}
	taken.Close()
	plugintest.Eventually(t, "it is tried again", func() bool { return h.ask("udp", "a.test") == "192.0.2.2" })
}

func TestARefusedCorefileShowsUntilItIsMended(t *testing.T) {
	h := start(t, "prometheus HTTP")
	h.awaitMetric("keeldns_corefile_refused 0")
	h.write("prometheus HTTP", "nonsense")
	_ = h.Reload() // The gauge tells.
	h.awaitMetric("keeldns_corefile_refused 1")
	h.write("prometheus HTTP")
	_ = h.Reload()
	h.awaitMetric("keeldns_corefile_refused 0")
}

func TestAReloadNeverTradesAViewOfTheClusterForNone(t *testing.T) {
	var podsAllowed atomic.Bool
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch query := r.URL.Query(); {
		case strings.HasSuffix(r.URL.Path, "/pods") && !podsAllowed.Load():
			w.WriteHeader(http.StatusForbidden)
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case query.Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			fmt.Fprint(w, `{"metadata": {"resourceVersion": "1"}, "items": []}`)
		}
	}))
	t.Cleanup(api.Close)
	kubernetes := func(pods string) string {
		return "kubernetes cluster.local {\nendpoint " + api.URL + "\nstartup_timeout 100ms\npods " + pods + "\n}"
	}
	h := start(t, says("192.0.2.1"), "ready HTTP", kubernetes("insecure"))
	plugintest.Eventually(t, "it is ready", func() bool { return h.get("/ready") == "200 OK" })
	h.write(says("192.0.2.2"), "ready HTTP", kubernetes("verified"))
	if err := h.Reload(); err == nil || !strings.Contains(err.Error(), "another view of the cluster") {
		t.Fatalf("got %v", err)
	}
	h.expect("gone.shop.svc.cluster.local", "NXDOMAIN")
	podsAllowed.Store(true)
	plugintest.Eventually(t, "the reload goes through", func() bool { return h.ask("udp", "a.test") == "192.0.2.2" })
	h.expect("gone.shop.svc.cluster.local", "NXDOMAIN")
}

func TestAChangedImportIsNoticed(t *testing.T) {
	h := prepare(t)
	part := filepath.Join(filepath.Dir(h.options.Corefile), "part")
	h.writeFile(part, says("192.0.2.1"))
	h.write("reload 2s 0", "import part")
	h.mustStart()
	h.writeFile(part, says("192.0.2.2"))
	plugintest.Eventually(t, "the change is served", func() bool { return h.ask("udp", "a.test") == "192.0.2.2" })
}

func TestStopAnswersThroughLameduckAndDrains(t *testing.T) {
	up, forward, release := slowUpstream(t)
	h := start(t, says("192.0.2.1"), forward, "ready HTTP", "health HTTP {\nlameduck 1h\n}")
	if h.get("/ready") != "200 OK" {
		t.Errorf("the probe says %s", h.get("/ready"))
	}
	go h.stop()
	plugintest.Eventually(t, "it is not ready", func() bool { return h.get("/ready") == "503 Shutting down" })
	if h.expect("a.test", "192.0.2.1"); h.get("/health") != "200 OK" {
		t.Errorf("in lameduck the probe says %s", h.get("/health"))
	}
	got := make(chan string)
	for _, network := range []string{"udp", "tcp"} {
		go func() { got <- h.ask(network, "slow.test") }()
	}
	plugintest.Eventually(t, "both queries wait", func() bool { return up.Asked("slow.test") == 2 })
	h.hurry()
	plugintest.Eventually(t, "the probes have closed", func() bool { return !strings.HasPrefix(h.get("/health"), "200") })
	release()
	if udp, tcp := <-got, <-got; udp != "192.0.2.99" || tcp != udp {
		t.Errorf("the waiting queries got %s and %s", udp, tcp)
	}
}

func TestTheLameduckOptionCountsOverTheCorefile(t *testing.T) {
	h := prepare(t)
	h.options.Lameduck = plugintest.Patience
	h.write(says("192.0.2.1"), "ready HTTP")
	h.mustStart()
	go h.stop()
	h.awaitLog("Going into lameduck mode for " + plugintest.Patience.String())
	if h.expect("a.test", "192.0.2.1"); h.get("/ready") != "503 Shutting down" {
		t.Errorf("the probe says %s", h.get("/ready"))
	}
}

func TestALoopTakesOnlyThatUpstreamOut(t *testing.T) {
	up, _, _ := slowUpstream(t)
	h := prepare(t)
	h.write("loop", "prometheus HTTP", "forward . "+h.dns+" "+up.Address+" {\npolicy sequential\n}")
	h.mustStart()
	h.awaitLog("Loop detected: upstream " + h.dns)
	h.expect("b.test", "192.0.2.99")
	h.awaitMetric(`keeldns_forward_upstream_unusable{reason="loop",to="` + h.dns + `"} 1`)
}

func TestTheLastGoodCorefile(t *testing.T) {
	h := prepare(t)
	h.options.StateDir = filepath.Join(t.TempDir(), "state")
	part, saved := filepath.Join(filepath.Dir(h.options.Corefile), "a.part"), filepath.Join(h.options.StateDir, "corefile.state")
	h.write("cahce")
	if err := h.start(); err == nil || !strings.Contains(err.Error(), "cahce") {
		t.Fatalf("with nothing saved: %v", err)
	}
	h.writeFile(part, says("192.0.2.1"))
	h.write("prometheus HTTP", "import *.part")
	h.mustStart()
	h.stop()

	h.writeFile(part, "cahce")
	h.mustStart()
	h.expect("a.test", "192.0.2.1")
	h.awaitMetric("keeldns_corefile_fallback 1")
	h.awaitLog("Serving the last good Corefile")
	if h.writeFile(part, says("192.0.2.2")); h.Reload() != nil {
		t.Fatal("the mended Corefile was refused")
	}
	h.awaitMetric("keeldns_corefile_fallback 0")
	h.stop()

	content, _ := os.ReadFile(saved)
	h.writeFile(saved, strings.Replace(string(content), "192.0.2.2", "192.0.2.3", 1))
	if h.writeFile(part, "cahce"); h.start() == nil {
		t.Fatal("a damaged file was served")
	}
	h.awaitLog("set aside as " + saved + ".rejected")
}

// The file in testdata was written by the first release, and every later one must read it.
func TestTheFirstFormatOfTheLastGoodCorefile(t *testing.T) {
	h := prepare(t)
	content, err := os.ReadFile("testdata/corefile-v1.state")
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := strings.Cut(h.dns, ":")
	t.Setenv("PORT", port)
	t.Chdir(t.TempDir())
	h.writeFile("corefile.state", string(content))
	h.options.Corefile, h.options.StateDir = "Corefile", "."
	h.mustStart()
	h.expect("a.test", "192.0.2.1")
}
