package dnstap_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	schema "github.com/dnstap/golang-dnstap"
	"github.com/miekg/dns"
	"google.golang.org/protobuf/proto"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/dnstap"
	"github.com/keeldns/keeldns/internal/plugin/metadata"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// forwarder answers everything, and claims to have asked an upstream for far.test.
type forwarder struct {
	taps []func(*pipeline.Query, *plugin.UpstreamExchange)
}

func (f *forwarder) Tap(tap func(*pipeline.Query, *plugin.UpstreamExchange)) {
	f.taps = append(f.taps, tap)
}

func (f *forwarder) Serve(q *pipeline.Query) *pipeline.Answer {
	q.SetMetadata("test/name", q.Name)
	switch q.Name {
	case "alias.test.":
		q.Lookup("a.test.", q.Type)
	case "far.test.":
		query := new(dns.Msg).SetQuestion(q.Name, q.Type)
		for _, tap := range f.taps {
			tap(q, &plugin.UpstreamExchange{
				Local: netip.MustParseAddrPort("[fd00::1]:4000"), Remote: netip.MustParseAddrPort("[fd00::53]:53"), Transport: pipeline.TCP,
				Query: must(query.Pack()), Reply: must(new(dns.Msg).SetReply(query).Pack()),
			})
		}
	}
	return q.Authoritative("next", dns.RcodeNameError)
}

func serve(t *testing.T, lines string) *plugintest.Server {
	next := plugin.Directive{Name: "next", Parse: func(*plugin.Setup) plugin.Builder {
		return func(*plugin.Env, pipeline.Handler) (pipeline.Handler, error) { return new(forwarder), nil }
	}}
	return plugintest.New(t, ". {\nmetadata\n"+lines+"\nnext\n}", metadata.Directive(), dnstap.Directive(), next)
}

// collector reads messages with the reference library.
type collector struct {
	t *testing.T
	*schema.Decoder
}

func collect(t *testing.T, conn net.Conn) collector {
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(plugintest.Patience))
	return collector{t, schema.NewDecoder(must(schema.NewReader(conn, &schema.ReaderOptions{Bidirectional: true})), 1<<17)}
}

func (c collector) expect(lines ...string) {
	c.t.Helper()
	for _, want := range lines {
		var frame schema.Dnstap
		if err := errors.Join(c.Decode(&frame), proto.CheckInitialized(&frame)); err != nil {
			c.t.Fatalf("waiting for %s: %v", want, err)
		}
		m := frame.Message
		got := fmt.Sprintf("%s %s %s %s:%d", m.Type, m.SocketFamily, m.SocketProtocol, net.IP(m.QueryAddress), m.GetQueryPort())
		if m.ResponseAddress != nil {
			got += fmt.Sprintf(" to %s:%d", net.IP(m.ResponseAddress), m.GetResponsePort())
		}
		if packet := new(dns.Msg); packet.Unpack(append(m.QueryMessage, m.ResponseMessage...)) == nil {
			got += fmt.Sprintf(" %s qr=%t", packet.Question[0].Name, m.ResponseMessage != nil && packet.Response)
		}
		if frame.Extra != nil {
			got += fmt.Sprintf(" [%s %s %s]", frame.Identity, frame.Version, frame.Extra)
		}
		if got != want {
			c.t.Errorf("got  %s\nwant %s", got, want)
		}
		if age := time.Since(time.Unix(int64(m.GetQueryTimeSec()), 0)); age.Abs() > time.Hour || (m.ResponseTimeSec != nil) != strings.Contains(want, "RESPONSE") {
			c.t.Errorf("wrong times in %v", m)
		}
	}
}

const (
	query    = "CLIENT_QUERY INET UDP 10.244.0.2:40000"
	response = "CLIENT_RESPONSE INET UDP 10.244.0.2:40000"
)

func listen(t *testing.T, network, address string) net.Listener {
	listener := must(net.Listen(network, address))
	t.Cleanup(func() { listener.Close() })
	return listener
}

// socketPath is short enough for a socket's address, which the path of t.TempDir need not be.
func socketPath(t *testing.T) string {
	folder := must(os.MkdirTemp("", "tap"))
	t.Cleanup(func() { os.RemoveAll(folder) })
	return filepath.Join(folder, "s")
}

func TestRecordsReplaysToo(t *testing.T) {
	listener := listen(t, "unix", socketPath(t))
	s := serve(t, "dnstap "+listener.Addr().String()+" full {\nidentity one\nversion 2\nextra \"{/test/name} {rcode}\"\n}")
	c := collect(t, must(listener.Accept()))
	if !s.Expect("A a.test", "NXDOMAIN aa").Replayed {
		t.Error("not replayed")
	}
	for range 2 {
		c.expect(query+" a.test. qr=false [one 2 - -]", response+" a.test. qr=true [one 2 a.test. NXDOMAIN]")
	}
}

func TestRecordsUpstreamsButNotLookUps(t *testing.T) {
	listener := listen(t, "tcp", "127.0.0.1:0")
	s := serve(t, "dnstap tcp://"+listener.Addr().String())
	c := collect(t, must(listener.Accept()))
	s.Ask("A alias.test")
	s.Ask("A far.test")
	const way = " INET6 TCP fd00::1:4000 to fd00::53:53"
	c.expect(query, response, "FORWARDER_QUERY"+way, "FORWARDER_RESPONSE"+way, query, response)
}

func TestQueuesThenDropsUntilTheCollectorComes(t *testing.T) {
	path := socketPath(t)
	s := serve(t, "dnstap unix://"+path)
	for range 5003 {
		s.Ask("A a.test")
	}
	if dropped := s.Metric("keeldns_dnstap_dropped_total"); dropped != 6 {
		t.Errorf("dropped %v messages, want 6", dropped)
	}
	collect(t, must(listen(t, "unix", path).Accept())).expect(query, response)
}

func TestReconnects(t *testing.T) {
	listener := listen(t, "unix", socketPath(t))
	s := serve(t, "dnstap "+listener.Addr().String())
	first := must(listener.Accept())
	collect(t, first)
	first.Close()
	plugintest.Eventually(t, "the loss is noticed", func() bool {
		s.Ask("A a.test")
		return strings.Contains(s.Log(), "trying again")
	})
	s.Ask("A a.test")
	collect(t, must(listener.Accept())).expect(query, response)
}

// reach connects to a listening tap, and asks until that has a queue for the connection.
func reach(t *testing.T, s *plugintest.Server, dial func() (net.Conn, error)) {
	var conn net.Conn
	plugintest.Eventually(t, "it listens", func() bool {
		var err error
		conn, err = dial()
		return err == nil
	})
	c, done := collect(t, conn), make(chan struct{})
	go func() {
		defer close(done)
		c.expect(query, response)
	}()
	plugintest.Eventually(t, "messages come", func() bool {
		s.Ask("A a.test")
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
}

func TestListensForSeveralCollectorsOverAStaleSocket(t *testing.T) {
	path := socketPath(t)
	stale := listen(t, "unix", path).(*net.UnixListener)
	stale.SetUnlinkOnClose(false)
	stale.Close()
	s := serve(t, "dnstap listen "+path)
	for range 2 {
		reach(t, s, func() (net.Conn, error) { return net.Dial("unix", path) })
	}
}

func selfSigned() tls.Certificate {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return server.TLS.Certificates[0]
}

func TestVerifiesCollectorsUnlessToldNotTo(t *testing.T) {
	security := &tls.Config{Certificates: []tls.Certificate{selfSigned()}}
	trusted := tls.NewListener(listen(t, "tcp", "127.0.0.1:0"), security)
	doubted := tls.NewListener(listen(t, "tcp", "127.0.0.1:0"), security)
	s := serve(t, fmt.Sprintf("dnstap tls://%s {\nskipverify\n}\ndnstap tls://%s", trusted.Addr(), doubted.Addr()))
	s.Ask("A a.test")
	collect(t, must(trusted.Accept())).expect(query, response)
	if err := must(doubted.Accept()).(*tls.Conn).Handshake(); err == nil {
		t.Error("an unknown certificate was trusted")
	}
}

func TestListensOnTLS(t *testing.T) {
	pair, file := selfSigned(), filepath.Join(t.TempDir(), "pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})...)
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	start := func(t *testing.T, option string) (*plugintest.Server, func() (net.Conn, error)) {
		free := listen(t, "tcp", "127.0.0.1:0")
		free.Close()
		s := serve(t, fmt.Sprintf("dnstap listen tls://%s {\ntls %s %[2]s %[2]s\n%s\n}", free.Addr(), file, option))
		return s, func() (net.Conn, error) {
			return tls.Dial("tcp", free.Addr().String(), &tls.Config{InsecureSkipVerify: true})
		}
	}
	t.Run("skipverify lets in a collector without a certificate", func(t *testing.T) {
		s, dial := start(t, "skipverify")
		reach(t, s, dial)
	})
	t.Run("a CA keeps it out", func(t *testing.T) {
		_, dial := start(t, "")
		plugintest.Eventually(t, "it is refused", func() bool {
			conn, err := dial()
			if err == nil {
				defer conn.Close()
				_, err = conn.Read(make([]byte, 1))
			}
			return err != nil && strings.Contains(err.Error(), "certificate required")
		})
	})
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"sizes":          {"dnstap /s full 1024 2048", ""},
		"no socket":      {"dnstap listen", "Corefile:2: dnstap: the socket is missing"},
		"no port":        {"dnstap tcp://host", `Corefile:2: dnstap: "tcp://host" has no port; write tcp://HOST:PORT`},
		"scheme":         {"dnstap udp://host:1", "Corefile:2: dnstap: udp:// is not supported; write a path, unix://PATH, tcp://HOST:PORT or tls://HOST:PORT"},
		"queue":          {"dnstap /s full 1 0", `Corefile:2: dnstap: the queue, in units of 10,000 messages, must be a whole number from 1 to 4096, not "0"`},
		"no certificate": {"dnstap listen tls://:6000", `Corefile:2: dnstap: listening on tls:// needs a certificate; add "tls CERT KEY" to its block`},
		"plain listener": {"dnstap listen tcp://:6000 {\ntls a b\n}", `Corefile:3: dnstap: tls: is only for "dnstap listen tls://HOST:PORT"`},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", dnstap.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
