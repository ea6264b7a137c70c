package top

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fleet"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/traffic"
)

// endpoint sends so many frames of a thousand rows, and then hangs. With none it does not even say what it is.
func endpoint(t *testing.T, name string, frames int) fleet.Server {
	frame := traffic.Frame{Lasted: time.Second}
	for i := range 1000 {
		frame.Rows = append(frame.Rows, traffic.Row{Client: netip.MustParseAddr(web0), Name: fmt.Sprint(i, "."), Rcode: "NOERROR", Count: 1})
	}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if frames > 0 && strings.HasSuffix(r.URL.Path, "about") {
			_ = json.NewEncoder(w).Encode(inspect.About{Process: name})
			return
		}
		for i := 0; i < frames && sleep(r.Context(), inspect.FrameEvery); i++ {
			_ = json.NewEncoder(w).Encode(frame)
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}))
	t.Cleanup(listener.Close)
	s := fleet.Local(listener.Listener.Addr().(*net.TCPAddr).AddrPort().Port()).Servers[0]
	s.Name = name
	return s
}

func TestHungServersHoldUpNoReport(t *testing.T) {
	t.Parallel()
	found := new(fleet.Fleet)
	for i := range openAtOnce {
		found.Servers = append(found.Servers, endpoint(t, fmt.Sprint("hung-", i), 0))
	}
	found.Servers = append(found.Servers, endpoint(t, "hung-later", 1), endpoint(t, "sound", 1000))
	w, err := Start(t.Context(), Options{Window: 2 * time.Second, Find: func(context.Context) (*fleet.Fleet, error) { return found, nil }})
	if err == nil {
		err = w.Fill(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	r := w.Report(View{Limit: 1})
	if want := []string{fmt.Sprintf("not watching hung-0 and %d more: it does not answer", openAtOnce)}; !slices.Equal(r.Warnings, want) || r.Replicas != 1 || r.Rate < 990 || r.Rate > 1010 {
		t.Errorf("got %q, and %.0f queries a second from %d replicas", r.Warnings, r.Rate, r.Replicas)
	}
	sources, _ := w.snapshot(clock.Now())
	if rows := len(sources[len(sources)-1].frames[0].Rows); rows > rowsInWindow/10/len(sources) {
		t.Errorf("one of %d servers has a frame of %d rows", len(sources), rows)
	}
}

func TestAServerIsNotLateWhileOthersAreStillOpening(t *testing.T) {
	s := source{awaited: clock.Now()}
	now := s.awaited.Add(2 * lateAfter)
	if busy, calm := s.asOf(now, now.Add(-time.Second)), s.asOf(now, s.awaited); !busy.connecting() || !errors.Is(calm.trouble, fleet.ErrSilent) {
		t.Errorf("its trouble is %v beside others, and %v alone", busy.trouble, calm.trouble)
	}
}

func TestAServerRestsAsLongAsItHasFailed(t *testing.T) {
	var s source
	start := clock.Now()
	for _, c := range []struct{ after, want time.Duration }{{0, 0}, {10 * time.Second, 10 * time.Second}, {time.Hour, longestRest}} {
		now := start.Add(c.after)
		if s.lose(fleet.ErrSilent, now); s.retryAt.Sub(now) != c.want {
			t.Errorf("after %s it rests for %s, want %s", c.after, s.retryAt.Sub(now), c.want)
		}
	}
	now := start.Add(2 * time.Hour)
	s.add(traffic.Frame{}, 1, now)
	if s.lose(fleet.ErrSilent, now); s.retryAt != now {
		t.Errorf("after a frame it rests for %s", s.retryAt.Sub(now))
	}
}

func TestLikeTroublesShareALine(t *testing.T) {
	sources := []source{{Server: fleet.Server{Name: "big"}, trouble: errLeftOut}}
	for i, name := range []string{"dns-bcdfg", "dns-x2x7k", "dns-zzzzz"} {
		err := errors.New("reaching pod kube-system/" + name + fmt.Sprintf(": dial tcp 10.0.%d.1:10250: no route to host", i))
		sources = append(sources, source{Server: fleet.Server{Name: name}, trouble: err})
	}
	want := []string{
		"not watching big: left out by -node or -max-agents",
		"not watching dns-bcdfg and 2 more: reaching pod kube-system/dns-bcdfg: dial tcp 10.0.0.1:10250: no route to host",
	}
	if got := troubles(sources); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
