package ready_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/ready"
)

type syncing struct {
	pipeline.Handler
	synced bool
}

func (s *syncing) Ready() bool { return s.synced }

func TestEveryBlockHasASay(t *testing.T) {
	for mode, want := range map[string]string{"until-ready": "200 OK", "continuously": "503 syncing"} {
		stage := new(syncing)
		directive := plugin.Directive{Name: "syncing", Parse: func(*plugin.Setup) plugin.Builder {
			return func(*plugin.Env, pipeline.Handler) (pipeline.Handler, error) { return stage, nil }
		}}
		s := plugintest.New(t, "a.test {\nready\n}\nb.test {\nsyncing\nready {\nmonitor "+mode+"\n}\n}", ready.Directive(), directive)
		for i, want := range []string{"503 syncing", "200 OK", want} {
			page := httptest.NewRecorder()
			stage.synced = i == 1
			s.Endpoints[0].Handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/ready", nil))
			if got := fmt.Sprint(page.Code, " ", page.Body); got != want {
				t.Errorf("%s, probe %d: got %s, want %s", mode, i, got, want)
			}
		}
	}
}
