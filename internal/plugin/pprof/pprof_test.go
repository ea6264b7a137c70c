package pprof_test

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/pprof"
)

func TestServesOnlyProfiles(t *testing.T) {
	mux := http.NewServeMux()
	for _, endpoint := range plugintest.New(t, ". {\npprof\n}", pprof.Directive()).Endpoints {
		if mux.Handle(endpoint.Pattern, endpoint.Handler); endpoint.Address != "localhost:6053" {
			t.Errorf("%s is served at %s", endpoint.Pattern, endpoint.Address)
		}
	}
	for path, want := range map[string]int{"/debug/pprof": 302, "/debug/pprof/": 200, "/debug/pprof/heap": 200, "/debug/pprof/cmdline": 200, "/debug/vars": 404} {
		got := httptest.NewRecorder()
		if mux.ServeHTTP(got, httptest.NewRequest(http.MethodGet, path, nil)); got.Code != want {
			t.Errorf("%s: status %d, want %d", path, got.Code, want)
		}
	}
}

func TestBlockTurnsTheProfileOn(t *testing.T) {
	plugintest.New(t, ". {\npprof {\nblock\n}\n}", pprof.Directive())
	plugintest.Eventually(t, "blocking is recorded", func() bool {
		<-time.After(time.Millisecond)
		records, _ := runtime.BlockProfile(nil)
		return records > 0
	})
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"no port": {"pprof localhost", `Corefile:2: pprof: "localhost" is not an address to listen on; write [HOST]:PORT, such as localhost:6053`},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", pprof.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
