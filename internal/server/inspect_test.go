package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/traffic"
)

// inspected starts a server with an endpoint.
func inspected(t *testing.T, lines ...string) (*harness, *inspect.Client) {
	h := prepare(t)
	h.options.InspectPort = netip.MustParseAddrPort(freeAddress(t)).Port()
	h.write(lines...)
	h.mustStart()
	client := inspect.NewLocalClient(h.options.InspectPort)
	t.Cleanup(client.Close)
	return h, client
}

func question(name string) inspect.Question {
	packet, _ := query(name).Pack()
	return inspect.Question{Packet: packet, From: netip.MustParseAddrPort("10.244.0.2:4000")}
}

// explain gives the brief answer, and then all notes.
func explain(t *testing.T, client *inspect.Client, q inspect.Question) string {
	t.Helper()
	way, err := client.Explain(t.Context(), q)
	if err != nil {
		return err.Error()
	}
	reply := new(dns.Msg)
	err = reply.Unpack(way.Reply)
	story := brief(reply, err)
	for _, step := range way.Steps {
		for _, note := range step.Notes {
			story += "; " + note
		}
	}
	return story
}

func expectMatch(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("got %q, want %s", got, pattern)
	}
}

func TestAnExplainedQueryLeavesNoTrace(t *testing.T) {
	up, forward, _ := slowUpstream(t)
	h, client := inspected(t, "errors", "log", "prometheus HTTP", "cache 30", "rewrite name regex ^bad (..)", says("192.0.2.1"), forward)
	expectMatch(t, explain(t, client, question("a.test")), `^192\.0\.2\.1; matches the name.*records the query$`)
	expectMatch(t, explain(t, client, question("bad.test")), `^SERVFAIL; .*invalid name after rewrite`)
	for range 2 {
		expectMatch(t, explain(t, client, question("b.test")), `^192\.0\.2\.99; asks 127\.0\.0\.1:\d+ over udp.*keeps such an answer`)
	}
	if counted := regexp.MustCompile(`(?m)^(coredns_(dns|cache|template)_|keeldns_reply_table_).* [1-9].*$`).FindString(h.get("/metrics")); counted != "" {
		t.Errorf("the metrics have %s", counted)
	}

	h.expect("b.test", "192.0.2.99")
	expectMatch(t, explain(t, client, question("b.test")), `^192\.0\.2\.99; has had the answer for \d+ s.*; got it from 127\.0\.0\.1:`)
	stopped := question("c.test")
	stopped.NoUpstream = true
	expectMatch(t, explain(t, client, stopped), `; would ask 127\.0\.0\.1:`)
	if b, c := up.Asked("b.test"), up.Asked("c.test"); b != 3 || c != 0 {
		t.Errorf("the upstream got %d and %d queries, want 3 and 0", b, c)
	}
	h.awaitLog("b.test. tcp")
	h.awaitLog("b.test. udp")
	h.mu.Lock()
	defer h.mu.Unlock()
	if log := h.log.String(); strings.Count(log, ".test") != 2 {
		t.Errorf("the log has more than the real queries:\n%s", log)
	}
}

func TestExplainFollowsAReload(t *testing.T) {
	h, client := inspected(t, says("192.0.2.1"))
	h.write(says("192.0.2.2"))
	if err := h.Reload(); err != nil {
		t.Fatal(err)
	}
	expectMatch(t, explain(t, client, question("a.test")), `^192\.0\.2\.2;`)
}

func TestWhatTheEndpointRefuses(t *testing.T) {
	h, _ := inspected(t, "whoami")
	const from = `"from": "10.0.0.1:1"`
	for _, c := range []struct{ name, method, host, origin, body, want string }{
		{name: "a web page", origin: "https://example.com", want: "403 this port is for keeldns explain"},
		{name: "a page whose name was rebound", host: "example.com:19153", want: "403 this port is for keeldns explain"},
		{name: "a link", method: http.MethodGet, want: "405 "},
		{name: "no JSON", body: "?", want: "400 reading the question: invalid character"},
		{name: "too much", body: `{"packet": "` + strings.Repeat("A", 20_000), want: "400 reading the question: http: request body too large"},
		{name: "no client", body: `{}`, want: "422 the question needs a client's address"},
		{name: "no query", body: `{"packet": "AAAA", ` + from + `}`, want: "422 not a query"},
		{name: "another port", body: `{"port": 1, ` + from + `}`, want: "422 the Corefile serves no such address; it has dns://127.0.0.1:"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.method == "" {
				c.method = http.MethodPost
			}
			request, _ := http.NewRequest(c.method, fmt.Sprintf("http://%s/v1/explain", inspect.Local(h.options.InspectPort)), strings.NewReader(c.body))
			if request.Host, request.Close = c.host, true; c.origin != "" {
				request.Header.Set("Origin", c.origin)
			}
			response, err := new(http.Transport).RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if body, _ := io.ReadAll(response.Body); !strings.HasPrefix(fmt.Sprint(response.StatusCode, " ", string(body)), c.want) {
				t.Errorf("got %d %s, want %s", response.StatusCode, body, c.want)
			}
		})
	}
}

func TestOnlyAFewQueriesAreExplainedAtOnce(t *testing.T) {
	up, forward, release := slowUpstream(t)
	_, client := inspected(t, forward, says("192.0.2.1"))
	const places = 4
	stories := make(chan string)
	for i := range places {
		q := question("slow.test")
		q.Packet[len(q.Packet)-3] += byte(i) // Another type, so that they are not merged.
		go func() { stories <- explain(t, client, q) }()
	}
	plugintest.Eventually(t, "all wait", func() bool { return up.Asked("slow.test") >= places })
	expectMatch(t, explain(t, client, question("a.test")), "^the server is explaining too many queries at once")
	release()
	for range places {
		<-stories
	}
	expectMatch(t, explain(t, client, question("a.test")), `^192\.0\.2\.1;`)
}

func TestATakenInspectionPortIsHadOnceItIsFree(t *testing.T) {
	taken, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	h := prepare(t)
	h.options.InspectPort = taken.Addr().(*net.TCPAddr).AddrPort().Port()
	h.write(says("192.0.2.1"))
	h.mustStart()
	h.expect("a.test", "192.0.2.1")
	h.awaitLog("explain and top cannot reach this server until port")
	taken.Close()
	client := inspect.NewLocalClient(h.options.InspectPort)
	defer client.Close()
	plugintest.Eventually(t, "it listens", func() bool { return strings.HasPrefix(explain(t, client, question("a.test")), "192.0.2.1") })
	h.hurry()
	h.stop()
	client.Close()
	if _, err := client.About(t.Context()); !errors.As(err, new(*inspect.Absent)) {
		t.Errorf("after the end: %v", err)
	}
}

func TestWatchersSeeEveryTier(t *testing.T) {
	up, forward, _ := slowUpstream(t)
	h, client := inspected(t, says("192.0.2.1"), forward)
	h.expect("a.unwatched", "192.0.2.1")
	ctx, stop := context.WithTimeout(t.Context(), plugintest.Patience)
	defer stop()
	asked, seen := false, map[string]uint64{}
	want := fmt.Sprint(map[string]uint64{"a.test. pipeline": 1, "a.test. table": 2, "b.test. pipeline": 1, up.Address: 1})
	err := client.Watch(ctx, traffic.MaxRows, func(frame traffic.Frame) {
		for _, row := range frame.Rows {
			seen[row.Name+" "+string(row.Tier)] += row.Count
		}
		for _, u := range frame.Upstreams {
			seen[u.Address.String()] += u.Count
		}
		if fmt.Sprint(seen) == want {
			stop()
		} else if !asked {
			asked = true
			explain(t, client, question("a.explained"))
			for _, name := range []string{"a.test", "a.test", "a.test", "b.test"} {
				h.ask("udp", name)
			}
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("saw %v, want %s: %v", seen, want, err)
	}
}
