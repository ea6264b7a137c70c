package apiserver

import (
	"net/http"
	"strings"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

// exactly waits for a request with just this query.
func (s *scripted) exactly(query string) *exchange {
	s.t.Helper()
	e := s.next(query)
	if e.URL.RawQuery != query {
		s.t.Fatalf("got a request with %s, want only %s", e.URL.RawQuery, query)
	}
	return e
}

func (e *exchange) refuse(code int) { e.reply(code, &meta.Status{}) }

func (e *exchange) accept() *exchange {
	_ = http.NewResponseController(e.writer).Flush()
	return e
}

// hangUp closes the connection without an answer.
func (e *exchange) hangUp() {
	if conn, _, err := http.NewResponseController(e.writer).Hijack(); err == nil {
		conn.Close()
	}
	e.end()
}

// noReuse keeps net/http from repeating a request by itself when a spare connection is closed.
func noReuse(s *Source) { s.client.transport.DisableKeepAlives = true }

func TestARestoredServerIsNoticed(t *testing.T) {
	for name, interrupt := range map[string]func(*exchange){
		"after a silent watch":     func(e *exchange) { e.accept().end() },
		"after it was unreachable": (*exchange).hangUp,
	} {
		t.Run(name, func(t *testing.T) {
			server := newScripted(t, "services", true)
			w := startWatcher(t, server.config, cluster.Scope{}, noReuse)
			server.next(streamed).send(added, named("a", "5")).endList("100").end()
			interrupt(server.next("resourceVersion=100&"))
			server.exactly("limit=1").reply(http.StatusOK, pageAt("100", "more", "unwanted"))
			interrupt(server.next("resourceVersion=100&"))
			w.expect(cluster.Services, "a")
			server.exactly("limit=1").refuse(http.StatusInternalServerError)
			interrupt(server.next("resourceVersion=100&"))
			server.exactly("limit=1").reply(http.StatusOK, pageAt("99", "more", "b"))
			server.next(streamed).send(added, named("b", "1")).endList("99")
			w.expect(cluster.Services, "b")
			w.expectLog("Listing Services again: the API server has gone back from version 100 to 99")
		})
	}
}

func TestAFailedPageIsAskedForAgain(t *testing.T) {
	for name, c := range map[string]struct {
		code       int
		startsOver bool
	}{
		"busy": {http.StatusTooManyRequests, false}, "failing": {http.StatusServiceUnavailable, false},
		"expired": {http.StatusGone, true}, "refused": {http.StatusBadRequest, true},
	} {
		t.Run(name, func(t *testing.T) {
			server := newScripted(t, "services", true)
			w := startWatcher(t, server.config, cluster.Scope{})
			server.next(streamed).refuse(http.StatusUnprocessableEntity)
			server.exactly("limit=500").reply(http.StatusOK, pageAt("9", "more", "a"))
			server.exactly("continue=more&limit=500").refuse(c.code)
			if c.startsOver {
				server.next(streamed).send(added, named("b", "1")).endList("10")
				w.expect(cluster.Services, "b")
				return
			}
			server.exactly("continue=more&limit=500").reply(http.StatusOK, pageAt("9", "", "b"))
			w.expect(cluster.Services, "a b")
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	f := &follower{Source: new(Source), complained: time.Now()}
	if got := f.afterRequest(&statusError{Code: http.StatusTooManyRequests, retryAfter: time.Minute}); got < time.Minute {
		t.Errorf("waits %s", got)
	}
}

func TestOnlyAFirstViewComesFromTheServersCache(t *testing.T) {
	for name, fail := range map[string]func(*scripted){
		"a stream fails":     func(s *scripted) { s.next(streamed).refuse(http.StatusGatewayTimeout) },
		"a stream times out": func(s *scripted) { s.next(streamed) },
		"the first page fails": func(s *scripted) {
			s.next(streamed).refuse(http.StatusUnprocessableEntity)
			s.exactly("limit=500").refuse(http.StatusInternalServerError)
		},
		"a later page keeps failing": func(s *scripted) {
			s.next(streamed).refuse(http.StatusUnprocessableEntity)
			s.exactly("limit=500").reply(http.StatusOK, pageAt("8", "more", "gone"))
			for range pageTries {
				s.next("continue=more").refuse(http.StatusInternalServerError)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newScripted(t, "services", true)
			w := startWatcher(t, server.config, cluster.Scope{}, func(s *Source) { s.timing.streamSilence = 2 * time.Second })
			fail(server)
			server.exactly("limit=500&resourceVersion=0").reply(http.StatusOK, pageAt("9", "more", "a"))
			server.exactly("continue=more&limit=500").reply(http.StatusOK, pageAt("9", "", "b"))
			w.expect(cluster.Services, "a b")

			server.next("resourceVersion=9&").refuse(http.StatusGone)
			server.next(streamed).refuse(http.StatusGatewayTimeout)
			server.exactly("limit=500").refuse(http.StatusGatewayTimeout)
			server.exactly("limit=500")
		})
	}
}

func TestOnlyAWorkingWatchCountsAsCurrent(t *testing.T) {
	server := newScripted(t, "services", true)
	w := startWatcher(t, server.config, cluster.Scope{}, func(s *Source) { s.timing.accepted = time.Hour })
	server.next(streamed).endList("10").end()
	watch := server.next("resourceVersion=10&")
	for range 2 {
		watch.send(failed, &meta.Status{Code: http.StatusInternalServerError}).end()
		server.exactly("limit=1").reply(http.StatusOK, pageAt("10", "", "a"))
		watch = server.next("resourceVersion=10&")
	}
	w.expectLog("Cannot follow Services")
	if strings.Contains(w.logged(), "Following Services again") {
		t.Error("a watch that failed counts as working")
	}
	watch.send(bookmark, named("", "11"))
	w.expectLog("Following Services again")
}

func TestAQuietWatchCountsAsCurrentOnceItStaysOpen(t *testing.T) {
	server := newScripted(t, "services", true)
	w := startWatcher(t, server.config, cluster.Scope{}, func(s *Source) { s.timing.accepted = time.Millisecond })
	server.next(streamed).endList("10").end()
	server.next("resourceVersion=10&").refuse(http.StatusInternalServerError)
	server.next("resourceVersion=10&").accept()
	w.expectLog("Following Services again")
}

func TestAMalformedEventLeadsToAList(t *testing.T) {
	for name, garble := range map[string]func(*exchange){
		"unknown type": func(e *exchange) { e.send("WHAT", named("a", "11")) },
		"undecodable":  func(e *exchange) { _, _ = e.writer.Write([]byte("\x00\x00\x00\x01\xff")) },
	} {
		t.Run(name, func(t *testing.T) {
			bothEncodings(t, func(t *testing.T, protobuf bool) {
				server := newScripted(t, "services", protobuf)
				w := startWatcher(t, server.config, cluster.Scope{})
				first := server.next(streamed).endList("10")
				garble(first)
				first.end()
				server.next(streamed).send(added, named("a", "11")).endList("11")
				w.expect(cluster.Services, "a")
			})
		})
	}
}

func TestAStreamThatDoesNotEndIsNotTriedAgain(t *testing.T) {
	for name, adjust := range map[string]func(*Source){
		"silent":   func(s *Source) { s.timing.streamSilence = 2 * time.Second },
		"too long": func(s *Source) { s.timing.streamSilence, s.timing.stream = 2*plugintest.Patience, time.Second },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newScripted(t, "services", true)
			w := startWatcher(t, server.config, cluster.Scope{}, adjust)
			server.next(streamed).send(added, named("gone", "1"))
			server.next("limit=500").reply(http.StatusOK, pageAt("9", "", "a"))
			w.expect(cluster.Services, "a")
			server.next("resourceVersion=9&").refuse(http.StatusGone)
			server.exactly("limit=500").reply(http.StatusOK, pageAt("20", "", "b"))
			w.expect(cluster.Services, "b")
		})
	}
}
