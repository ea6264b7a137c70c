package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/upstream/upstreamtest"
)

// certificate returns a tls directive, and what a client needs to trust it.
func (h *harness) certificate() (directive string, client *tls.Config) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		h.t.Fatal(err)
	}
	path := filepath.Join(h.t.TempDir(), "pair.pem")
	h.writeFile(path, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	client = &tls.Config{ServerName: "example.com", RootCAs: x509.NewCertPool()}
	client.RootCAs.AddCert(server.Certificate())
	return "tls " + path + " " + path, client
}

// zoneRecords are enough for a transfer to outgrow the kernel's buffers.
const zoneRecords = 3000

func (h *harness) zoneFile() string {
	var zone strings.Builder
	zone.WriteString("@ 5 SOA ns admin 1 5 5 5 5\n")
	for i := range zoneRecords {
		fmt.Fprintf(&zone, "host%d 5 TXT %s\n", i, strings.Repeat("x", 60))
	}
	path := filepath.Join(h.t.TempDir(), "zone")
	h.writeFile(path, zone.String())
	return path
}

// visitor is one connection of a client.
type visitor struct {
	dns.Conn
	socket *net.TCPConn
}

func (v *visitor) send(count int, name string) {
	_, _ = v.Conn.Conn.Write(framed(slices.Repeat([]string{name}, count)...))
}

func (v *visitor) askTransfer() { _ = v.WriteMsg(new(dns.Msg).SetAxfr("zone.test.")) }

func (v *visitor) expect(records int) error {
	for records > 0 {
		reply, err := v.ReadMsg()
		if err != nil || len(reply.Answer) == 0 {
			return fmt.Errorf("%d records short: %s", records, brief(reply, err))
		}
		records -= len(reply.Answer)
	}
	return nil
}

func (v *visitor) reset() error { return v.socket.SetLinger(0) }

var visits = map[string]func(*visitor) error{
	"says nothing": func(*visitor) error { return nil },
	"asks and half-closes": func(v *visitor) error {
		v.send(50, "a.test")
		v.send(20, "far.test")
		_ = v.socket.CloseWrite()
		return v.expect(70)
	},
	"transfers beside queries": func(v *visitor) error {
		v.askTransfer()
		v.send(5, "far.test")
		v.send(5, "a.test")
		return v.expect(zoneRecords + 2 + 10)
	},
	"resets while it waits": func(v *visitor) error {
		v.send(20, "far.test")
		return v.reset()
	},
	"resets in a transfer": func(v *visitor) error {
		v.askTransfer()
		_ = v.reset()
		return v.expect(1)
	},
	"stops reading and leaves": func(v *visitor) error {
		v.send(20, "big.test")
		return v.expect(1)
	},
	"asks too much": func(v *visitor) error {
		_, _ = v.Conn.Conn.Write([]byte{0xff, 0xff, 0})
		if n, _ := io.Copy(io.Discard, v.Conn.Conn); n > 0 {
			return fmt.Errorf("got %d bytes", n)
		}
		return nil
	},
}

func visit(address string, secure *tls.Config, do func(*visitor) error) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(plugintest.Patience))
	v := &visitor{dns.Conn{Conn: conn}, conn.(*net.TCPConn)}
	if secure != nil {
		v.Conn.Conn = tls.Client(conn, secure)
	}
	return do(v)
}

func TestEachMessageOfSeveralTransfersHasTheWholeWriteTimeout(t *testing.T) {
	const transfers, timeout = 40, 2 * time.Second
	h := prepare(t)
	h.options.Budget.Backlog = 1 << 30
	h.write("file "+h.zoneFile()+" zone.test", "transfer {\nto *\n}", fmt.Sprintf("timeouts {\nwrite %s\nidle 1h\n}", timeout))
	h.mustStart()
	err := visit(h.dns, nil, func(v *visitor) error {
		_ = v.socket.SetReadBuffer(32 << 10)
		for range transfers {
			v.askTransfer()
		}
		// This pace takes a message well within the timeout, but not one of each transfer.
		records := transfers * (zoneRecords + 2)
		for range transfers * 2 / 3 {
			time.Sleep(2 * timeout / transfers)
			reply, err := v.ReadMsg()
			if err != nil {
				return err
			}
			records -= len(reply.Answer)
		}
		return v.expect(records)
	})
	if err != nil {
		t.Error(err)
	}
}

func descriptors(t *testing.T) int {
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(open)
}

func TestACrowdOfAllKindsLeavesNothingBehind(t *testing.T) {
	up := upstreamtest.Start(t, func(query *dns.Msg, network string) *dns.Msg {
		count := 1
		if query.Question[0].Name == "big.test." {
			count = 300
		}
		return upstreamtest.Says(dns.RcodeSuccess, slices.Repeat([]string{"300 A 192.0.2.99"}, count)...)(query, network)
	})
	h, secureAddress := prepare(t), freeAddress(t)
	certificate, trust := h.certificate()
	block := func(scheme, address, more string) string {
		_, port, _ := strings.Cut(address, ":")
		return fmt.Sprintf("%s.:%s {\nbind 127.0.0.1\nerrors\n%s\n%s\nfile %s zone.test\ntransfer {\nto *\n}\nforward . %s {\nprefer_udp\nread_timeout 1m\n}\n"+
			"timeouts {\nread 1h\nwrite 1h\nidle 1h\n}\n}\n", scheme, port, more, says("192.0.2.1"), h.zoneFile(), up.Address)
	}
	h.writeFile(h.options.Corefile, block("", h.dns, "prometheus "+h.http)+block("tls://", secureAddress, certificate))
	files, goroutines := descriptors(t), runtime.NumGoroutine()
	h.mustStart()

	var crowd sync.WaitGroup
	for address, secure := range map[string]*tls.Config{h.dns: nil, secureAddress: trust} {
		for name, do := range visits {
			crowd.Go(func() {
				for range 10 {
					if err := visit(address, secure, do); err != nil {
						t.Errorf("a client that %s (TLS: %v): %v", name, secure != nil, err)
					}
				}
			})
		}
	}
	for range 3 {
		if err := h.Reload(); err != nil {
			t.Error(err)
		}
	}
	crowd.Wait()
	if h.mu.Lock(); t.Failed() {
		t.Log(h.log.String())
	}
	h.mu.Unlock()
	h.awaitMetric("keeldns_tcp_connections 0")

	idle := h.dial()
	h.awaitMetric("keeldns_tcp_connections 1")
	h.stop()
	expectClosed(t, idle)
	idle.Close()
	plugintest.Eventually(t, "the descriptors are closed", func() bool { return descriptors(t) <= files })
	plugintest.Eventually(t, "the goroutines have ended", func() bool { return runtime.NumGoroutine() <= goroutines })
}
