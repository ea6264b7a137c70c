//go:build e2e && linux

package node_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"
)

const (
	own, own6           = "169.254.20.10", "fd00:53::a"
	kubeDNS             = "10.96.0.10"
	upstream            = "10.96.0.11"
	fallback, fallback6 = "10.96.0.12", "fd00:96::c"

	// What who.test resolves to says who has answered.
	byAgent, byCentral = "192.0.2.1", "192.0.2.2"

	onlyOwn    = "-localip " + own + " -upstreamsvc up -fallbacksvc fall-back"
	everything = "-localip " + own + "," + kubeDNS + "," + own6 + " -upstreamsvc up -fallbacksvc fall-back," + fallback6

	template = `.:53 {
	bind __PILLAR__LOCAL__DNS__ __PILLAR__DNS__SERVER__
	hosts /dev/null {
		` + byAgent + ` who.test
		fallthrough
	}
	forward . __PILLAR__CLUSTER__DNS__ {
		force_tcp
	}
}`

	// kubeProxy is the gist of its rules: Services lead to the central replica, the host's packets are masqueraded, and
	// loopback is guarded.
	kubeProxy = `nft -f - <<END
table inet kube-proxy {
	chain services {
		ip daddr 10.96.0.0/24 meta l4proto {tcp, udp} th dport 53 dnat ip to 10.244.2.2
		ip6 daddr fd00:96::/64 meta l4proto {tcp, udp} th dport 53 dnat ip6 to fd00:2::2
	}
	chain prerouting { type nat hook prerouting priority -100; jump services; }
	chain output { type nat hook output priority -100; jump services; }
	chain postrouting { type nat hook postrouting priority 100; ct status dnat fib saddr type local masquerade; }
	chain firewall { type filter hook output priority 0; ip saddr != 127.0.0.0/8 ip daddr 127.0.0.0/8 ct state untracked drop; }
}
END`
)

// world is a node with a pod and a central replica.
type world struct {
	t         *testing.T
	node, pod *machine
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w, central := &world{t: t, node: newMachine(t), pod: newMachine(t)}, newMachine(t)
	w.node.attach(w.pod, 1)
	w.node.attach(central, 2)
	w.node.sh(`echo 1 > /proc/sys/net/ipv4/ip_forward; echo 1 > /proc/sys/net/ipv6/conf/all/forwarding
		ip route add 10.96.0.0/24 via 10.244.2.2; ip route add fd00:96::/64 via fd00:2::2
		` + kubeProxy)
	corefile := ". {\ntemplate IN A {\nanswer \"{{.Name}} 5 A " + byCentral + "\"\n}\ntemplate IN PTR {\nrcode NXDOMAIN\n}\n}"
	central.start(map[string]string{"Corefile": corefile}, []uintptr{unix.CAP_NET_BIND_SERVICE}, binary)
	w.await(byCentral, upstream, "fd00:96::b")
	return w
}

func (w *world) launch(flags string, files map[string]string, capabilities ...uintptr) *program {
	w.t.Helper()
	argv := append([]string{binary, "node", "-basecorefile", "base", "-conf", "Corefile", "-kubednscm", ".", "-pidfile", "pid"}, strings.Fields(flags)...)
	return w.node.start(files, append(capabilities, unix.CAP_NET_BIND_SERVICE), argv...)
}

// agent starts one, and waits as the manifest's probe does.
func (w *world) agent(flags string) *program {
	w.t.Helper()
	return w.ready(w.launch(flags, map[string]string{"base": template}, unix.CAP_NET_ADMIN))
}

func (w *world) ready(p *program) *program {
	w.t.Helper()
	eventually(w.t, "the agent is ready", func() bool { return isReady(p) })
	return p
}

func isReady(p *program) bool {
	return exec.Command(binary, "node", "-ready", "-pidfile", filepath.Join(p.folder, "pid")).Run() == nil
}

// state is all that an agent may leave on the node. The elements of its sets expire by themselves.
func (w *world) state() string {
	return w.node.sh("ip -brief address; nft --stateless --terse list ruleset 2>/dev/null | sort")
}

func (w *world) get(path string) string {
	dial := func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		w.node.do(func() { conn, err = new(net.Dialer).DialContext(ctx, network, address) })
		return conn, err
	}
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: patience}
	response, err := client.Get("http://127.0.0.1:9353" + path)
	must(w.t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// client asks one address over one transport, from the machine that its goroutine is on.
type client struct {
	network, server string
	timeout         time.Duration
	conn            *dns.Conn
}

// ask returns the address that a name has, or what went wrong. It keeps the socket if it works.
func (c *client) ask(name string) string {
	exchanger := dns.Client{Net: c.network, Timeout: c.timeout}
	if c.conn == nil {
		var err error
		if c.conn, err = exchanger.Dial(net.JoinHostPort(c.server, "53")); err != nil {
			return err.Error()
		}
	}
	reply, _, err := exchanger.ExchangeWithConn(new(dns.Msg).SetQuestion(name+".", dns.TypeA), c.conn)
	if err != nil {
		c.close()
		return err.Error()
	} else if len(reply.Answer) == 0 {
		return dns.RcodeToString[reply.Rcode]
	}
	return dns.Field(reply.Answer[0], 1)
}

func (c *client) close() {
	if c.conn != nil {
		_, c.conn = c.conn.Close(), nil
	}
}

func (m *machine) ask(network, server, name string, timeout time.Duration) (answer string) {
	c := client{network: network, server: server, timeout: timeout}
	defer c.close()
	m.do(func() { answer = c.ask(name) })
	return answer
}

// expect asks at each address, over UDP and TCP, from the pod and from the node's own network.
func (w *world) expect(name, want string, servers ...string) {
	w.t.Helper()
	for _, server := range servers {
		for _, network := range []string{"udp", "tcp"} {
			for place, m := range map[string]*machine{"pod": w.pod, "node": w.node} {
				if got := m.ask(network, server, name, 3*time.Second); got != want {
					w.t.Errorf("%s from the %s over %s at %s: got %s, want %s", name, place, network, server, got, want)
				}
			}
		}
	}
}

func (w *world) await(who string, servers ...string) {
	w.t.Helper()
	for _, server := range servers {
		eventually(w.t, who+" answers at "+server, func() bool { return w.pod.ask("udp", server, "who.test", 100*time.Millisecond) == who })
	}
	w.expect("who.test", who, servers...)
}

// load is clients in the pod that ask all the time and never retry.
type load struct {
	t       *testing.T
	done    atomic.Bool
	asked   atomic.Int64
	clients sync.WaitGroup

	mu      sync.Mutex
	answers map[string]int
}

// startLoad asks at each address on fresh UDP and TCP sockets and on a lasting UDP one, for a name of the agent's own
// and for one that it must forward.
func (w *world) startLoad(servers ...string) *load {
	l := &load{t: w.t, answers: map[string]int{}}
	for _, server := range servers {
		for _, kind := range []string{"udp", "tcp", "udp lasting"} {
			l.clients.Go(func() {
				w.pod.enter()
				c := client{network: kind[:3], server: server, timeout: 3 * time.Second}
				defer c.close()
				for n := 0; !l.done.Load(); n++ {
					answer := c.ask([]string{"who.test", "other.test"}[n%2])
					if kind == c.network {
						c.close()
					}
					l.mu.Lock()
					l.answers[answer]++
					l.mu.Unlock()
					l.asked.Add(1)
					time.Sleep(time.Millisecond)
				}
			})
		}
	}
	w.t.Cleanup(func() { l.done.Store(true); l.clients.Wait() })
	l.goOn()
	return l
}

func (l *load) goOn() {
	enough := l.asked.Load() + 500
	eventually(l.t, "the load goes on", func() bool { return l.asked.Load() > enough })
}

func (l *load) expectNoLoss() {
	l.t.Helper()
	l.goOn()
	l.done.Store(true)
	l.clients.Wait()
	for answer, count := range l.answers {
		if !slices.Contains([]string{byAgent, byCentral}, answer) {
			l.t.Errorf("%d of %d queries: %s", count, l.asked.Load(), answer)
		}
	}
	l.t.Logf("%d queries", l.asked.Load())
}
