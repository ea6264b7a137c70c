package inspect

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/traffic"
)

type subject struct {
	Explainer
	recorders atomic.Int32
}

func (s *subject) Record(ctx context.Context, _ *traffic.Recorder) {
	s.recorders.Add(1)
	defer s.recorders.Add(-1)
	<-ctx.Done()
}

func (*subject) Upstreams() []plugin.Upstream {
	return []plugin.Upstream{{Address: Local(1)}, {Address: Local(2), Trouble: "down"}}
}

func TestWatchersShareOneRecorderWhileThereAreAny(t *testing.T) {
	s := new(subject)
	a := &audience{subject: s}
	var watchers []chan traffic.Frame
	for frames, ok := a.join(); ok; frames, ok = a.join() {
		watchers = append(watchers, frames)
	}
	// The others never read, and must not hold this one up.
	for range 2 {
		if frame := <-watchers[0]; len(frame.Upstreams) != 1 || frame.Upstreams[0] != (traffic.Upstream{Address: Local(2), Trouble: "down"}) {
			t.Errorf("the frame is %v, want only the upstream that is in trouble", frame)
		}
	}
	if len(watchers) != maxWatchers || s.recorders.Load() != 1 {
		t.Errorf("%d watchers have %d recorders", len(watchers), s.recorders.Load())
	}
	for _, frames := range watchers {
		a.leave(frames)
	}
	plugintest.Eventually(t, "the recording has ended", func() bool { return s.recorders.Load() == 0 })
}

type busySubject struct{ subject }

func (*busySubject) Record(ctx context.Context, r *traffic.Recorder) {
	e := pipeline.Exchange{Times: 1}
	_ = e.Request.Parse([]byte{5: 1, 16: 0}) // For the root.
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		e.Request.Type++
		r.Add(&e, traffic.Pipeline)
	}
}

func TestFramesAreThinnedBeforeTheyAreSent(t *testing.T) {
	server := httptest.NewServer(NewHandler(new(busySubject)))
	defer server.Close()
	response, err := http.Post(server.URL+trafficPath+"?"+rowsParameter+"=2", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var frame traffic.Frame
	if err := json.NewDecoder(response.Body).Decode(&frame); err != nil || len(frame.Rows) == 0 || len(frame.Rows) > 2 {
		t.Errorf("got %d rows, and %v", len(frame.Rows), err)
	}
}

func TestAnotherProgramOnThePort(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"that has no such page": http.NotFound,
		"that says anything":    func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello\n") },
	} {
		t.Run(name, func(t *testing.T) {
			other := httptest.NewServer(handler)
			defer other.Close()
			client := NewLocalClient(netip.MustParseAddrPort(other.Listener.Addr().(*net.TCPAddr).String()).Port())
			defer client.Close()
			_, err := client.About(t.Context())
			for _, err := range []error{err, client.Watch(t.Context(), 1, func(traffic.Frame) {})} {
				if err == nil || !strings.Contains(err.Error(), "is not a keeldns that this one understands") {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}
