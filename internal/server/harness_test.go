package server_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/server"
	"github.com/keeldns/keeldns/internal/upstream/upstreamtest"
)

// harness is a server on loopback, whose Corefiles may say HTTP for the address of its endpoints.
type harness struct {
	*server.Server
	t         *testing.T
	options   server.Options
	dns, http string
	stop      func()
	hurry     func()

	mu  sync.Mutex
	log strings.Builder
}

func freeAddress(t *testing.T) string {
	packets, streams := upstreamtest.ListenBoth(t)
	defer packets.Close()
	defer streams.Close()
	return streams.Addr().String()
}

func prepare(t *testing.T) *harness {
	h := &harness{t: t, dns: freeAddress(t), http: freeAddress(t)}
	h.options = server.Options{
		Corefile: filepath.Join(t.TempDir(), "Corefile"), Source: corefile.System{},
		Output: logging.NewOutput(h), Budget: budget.For(0), Cores: 2,
	}
	return h
}

func start(t *testing.T, lines ...string) *harness {
	h := prepare(t)
	h.write(lines...)
	h.mustStart()
	return h
}

func (h *harness) mustStart() {
	h.t.Helper()
	if err := h.start(); err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) start() error {
	s, err := server.Start(h.options)
	if err != nil {
		return err
	}
	hurried := make(chan struct{})
	hurry, stop := sync.OnceFunc(func() { close(hurried) }), sync.OnceFunc(func() { s.Stop(hurried) })
	h.Server, h.hurry, h.stop = s, hurry, stop
	h.t.Cleanup(func() {
		hurry()
		stop()
	})
	return nil
}

// write makes the Corefile one server block with the given lines.
func (h *harness) write(lines ...string) {
	_, port, _ := strings.Cut(h.dns, ":")
	h.writeFile(h.options.Corefile, fmt.Sprintf(".:%s {\nbind 127.0.0.1\n%s\n}\n", port, strings.ReplaceAll(strings.Join(lines, "\n"), "HTTP", h.http)))
}

func (h *harness) writeFile(path, text string) {
	if os.WriteFile(path+".new", []byte(text), 0o600) != nil || os.Rename(path+".new", path) != nil {
		h.t.Errorf("cannot write %s", path)
	}
}

// says is a directive that gives an address to names whose first label is "a".
func says(ip string) string {
	return `template IN A . {` + "\n" + `match ^a\.` + "\n" + `answer "{{ .Name }} 5 IN A ` + ip + "\"\nfallthrough\n}"
}

func query(name string) *dns.Msg { return new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.TypeA) }

// brief is a reply's first address, or else its response code or the error.
func brief(reply *dns.Msg, err error) string {
	if err != nil {
		return err.Error()
	} else if len(reply.Answer) == 0 {
		return dns.RcodeToString[reply.Rcode]
	}
	return dns.Field(reply.Answer[0], 1)
}

func (h *harness) ask(network, name string) string { return askAt(h.dns, network, name) }

func askAt(address, network, name string) string {
	reply, _, err := (&dns.Client{Net: network, Timeout: plugintest.Patience}).Exchange(query(name), address)
	return brief(reply, err)
}

func (h *harness) expect(name, want string) {
	h.t.Helper()
	for _, network := range []string{"udp", "tcp"} {
		if got := h.ask(network, name); got != want {
			h.t.Fatalf("%s over %s: got %s, want %s", name, network, got, want)
		}
	}
}

// get returns a page's status and body.
func (h *harness) get(path string) string {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + h.http + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (h *harness) awaitMetric(sample string) {
	h.t.Helper()
	plugintest.Eventually(h.t, "the metrics have "+sample, func() bool { return strings.Contains(h.get("/metrics"), "\n"+sample+"\n") })
}

func (h *harness) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.Write(p)
}

func (h *harness) awaitLog(text string) {
	h.t.Helper()
	plugintest.Eventually(h.t, "the log has "+text, func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return strings.Contains(h.log.String(), text)
	})
}

// slowUpstream holds names that start with "slow" until released.
func slowUpstream(t *testing.T) (up *upstreamtest.Resolver, forward string, release func()) {
	gate := make(chan struct{})
	release = sync.OnceFunc(func() { close(gate) })
	up = upstreamtest.Start(t, func(query *dns.Msg, network string) *dns.Msg {
		if strings.HasPrefix(query.Question[0].Name, "slow") {
			<-gate
		}
		return upstreamtest.Says(dns.RcodeSuccess, "300 A 192.0.2.99")(query, network)
	})
	t.Cleanup(release)
	return up, "forward . " + up.Address + " {\nread_timeout 1m\n}", release
}
