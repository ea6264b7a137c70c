//go:build e2e && linux

package large

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/traffic"
)

// kubelet stands in for those of all nodes. It forwards each DNS pod's port to a real inspection endpoint.
type kubelet struct {
	// endpoints has each pod's port. The node of a pod without one hangs.
	endpoints map[string]uint16
	forwarded atomic.Int64 // Bytes from the pods.
}

func (k *kubelet) start(b *testing.B, c *cluster) (port uint16) {
	server := httptest.NewUnstartedServer(k)
	server.TLS = c.certificate.Showing()
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Each end of top cuts handshakes short.
	server.StartTLS()
	b.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return portOf(server.Listener)
}

func (k *kubelet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	port, alive := k.endpoints[path.Base(r.URL.Path)]
	if !alive {
		<-r.Context().Done()
		return
	}
	socket := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{
		"v4.channel.k8s.io": {Binary: true, Channels: []wsstream.ChannelType{wsstream.ReadWriteChannel, wsstream.WriteChannel}},
	})
	_, channels, err := socket.Open(w, r)
	if err != nil {
		return
	}
	defer socket.Close()
	for _, channel := range channels {
		_, _ = channel.Write(binary.LittleEndian.AppendUint16(nil, inspect.AgentPort))
	}
	k.forward(channels[0], port)
}

func (k *kubelet) forward(stream io.ReadWriter, port uint16) {
	conn, err := net.Dial("tcp4", inspect.Local(port).String())
	if err != nil {
		return
	}
	go func() {
		defer conn.Close()
		_, _ = io.Copy(conn, stream)
	}()
	_, _ = io.Copy(io.MultiWriter(stream, k), conn)
}

// Write counts what is forwarded.
func (k *kubelet) Write(p []byte) (int, error) {
	k.forwarded.Add(int64(len(p)))
	return len(p), nil
}

// dnsPod has the same queries each second.
type dnsPod struct {
	inspect.Explainer
	name    string
	queries []pipeline.Exchange
}

func (k *kubelet) add(b *testing.B, pod *dnsPod) {
	endpoint := httptest.NewServer(inspect.NewHandler(pod))
	b.Cleanup(endpoint.Close)
	k.endpoints[pod.name] = portOf(endpoint.Listener)
}

// search adds a client's walks down the search path to an outside name.
func (p *dnsPod) search(b *testing.B, client netip.Addr, name string, times uint64) {
	for _, domain := range []string{"default.svc.cluster.local.", "svc.cluster.local.", "cluster.local.", ""} {
		for _, qtype := range []uint16{dns.TypeA, dns.TypeAAAA} {
			message := new(dns.Msg).SetQuestion(fmt.Sprint(name, ".", domain), qtype)
			query, err := message.Pack()
			check(b, err)
			if domain != "" {
				message.Rcode = dns.RcodeNameError
			}
			e := pipeline.Exchange{Client: pipeline.Client{Remote: netip.AddrPortFrom(client, 0)}, Times: times}
			e.Reply, err = message.Pack()
			check(b, err)
			check(b, e.Request.Parse(query))
			p.queries = append(p.queries, e)
		}
	}
}

func (p *dnsPod) About(context.Context) (inspect.About, error) {
	return inspect.About{Process: p.name}, nil
}

func (*dnsPod) Upstreams() []plugin.Upstream { return nil }

func (p *dnsPod) Record(ctx context.Context, r *traffic.Recorder) {
	for seconds := time.Tick(time.Second); ctx.Err() == nil; {
		for i := range p.queries {
			r.Add(&p.queries[i], traffic.ReplyTable)
		}
		select {
		case <-ctx.Done():
		case <-seconds:
		}
	}
}
