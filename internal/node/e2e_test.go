//go:build e2e && linux

// These tests need root, and the programs ip, nft, iptables-nft, iptables-legacy and dnsmasq.

package node_test

import (
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is missing from:\n%s", want, text)
	}
}

func (w *world) expectState(want string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.state()); diff != "" {
		w.t.Errorf("the node has changed:\n%s", diff)
	}
}

func TestServesBothFamiliesPastConntrack(t *testing.T) {
	w := newWorld(t)
	w.agent(everything)
	w.expect("who.test", byAgent, own, kubeDNS, own6)
	w.expect("other.test", byCentral, own, kubeDNS, own6)
	entries := w.node.sh("grep port=53 /proc/thread-self/net/nf_conntrack")
	contains(t, entries, "dst="+upstream)
	for _, address := range []string{own, kubeDNS, "fd00:0053:"} {
		if strings.Contains(entries, address) {
			t.Errorf("conntrack knows of %s:\n%s", address, entries)
		}
	}
	contains(t, w.get("/health"), "200 OK")
	contains(t, w.get("/metrics"), `keeldns_node_serving{address="`+own6+`"} 1`)
	contains(t, w.get("/metrics"), `coredns_nodecache_setup_errors_total{errortype="iptables"} 0`)
}

func TestAnIdleAgentLeavesTheRulesetAlone(t *testing.T) {
	w := newWorld(t)
	w.agent(everything)
	monitor := w.node.start(nil, []uintptr{unix.CAP_NET_ADMIN}, "stdbuf", "-oL", "/usr/sbin/nft", "monitor")
	time.Sleep(2500 * time.Millisecond) // Two checks, and a dozen heartbeats.
	w.node.sh("nft add table ip marker")
	eventually(t, "the monitor sees a change", func() bool { return strings.Contains(monitor.log(), "marker") })
	if !strings.HasPrefix(monitor.log(), "add table ip marker") {
		t.Errorf("the monitor saw:\n%s", monitor.log())
	}
}

func TestRepairs(t *testing.T) {
	w := newWorld(t)
	agent := w.agent(everything)
	rules := func() string { return w.node.sh("nft --terse list table ip keeldns-nodelocaldns 2>&1 || true") }
	want := rules()
	for name, damage := range map[string]string{
		"the link is deleted":    "ip link del nodelocaldns",
		"the link is set down":   "ip link set nodelocaldns down",
		"an address is deleted":  "ip addr del " + own + "/32 dev nodelocaldns",
		"all rules are flushed":  "nft flush ruleset; " + kubeProxy,
		"a chain is flushed":     "nft flush chain ip keeldns-nodelocaldns postrouting",
		"the table is dormant":   "nft add table ip keeldns-nodelocaldns '{ flags dormant; }'",
		"a set has another type": "nft 'delete table ip keeldns-nodelocaldns; add table ip keeldns-nodelocaldns; add set ip keeldns-nodelocaldns leased { type mark; }'",
	} {
		t.Log(name)
		before := strings.Count(agent.log(), "Put back")
		w.node.sh(damage)
		eventually(t, "it is repaired when "+name, func() bool { return strings.Count(agent.log(), "Put back") > before && rules() == want })
		w.await(byAgent, own, kubeDNS, own6)
	}
}

func TestHandOverLosesNothing(t *testing.T) {
	for name, flags := range map[string]string{
		"with a fall-back":    everything,
		"without a fall-back": "-localip " + own + "," + kubeDNS + "," + own6 + " -upstreamsvc up",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			old := w.agent(flags)
			load := w.startLoad(own, kubeDNS, own6)
			for range 3 {
				successor := w.agent(flags)
				if status := old.stop(unix.SIGTERM); status != 0 {
					t.Errorf("the old agent ends with %d", status)
				}
				old = successor
				w.expect("who.test", byAgent, own, kubeDNS, own6)
			}
			load.expectNoLoss()
		})
	}
}

func TestStopAndStartLoseNothing(t *testing.T) {
	w := newWorld(t)
	agent := w.agent(everything)
	load := w.startLoad(own, kubeDNS, own6)
	for range 2 {
		agent.stop(unix.SIGTERM)
		w.expect("who.test", byCentral, own, kubeDNS, own6)
		agent = w.agent(everything)
		w.expect("who.test", byAgent, own, kubeDNS, own6)
	}
	load.expectNoLoss()
}

func TestFallsBack(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": unix.SIGKILL, "hung": unix.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			agent := w.agent(everything)
			lasting := client{network: "udp", server: own, timeout: 3 * time.Second}
			defer lasting.close()
			expectLasting := func(want string) {
				w.pod.do(func() {
					if got := lasting.ask("who.test"); got != want {
						t.Errorf("on a lasting socket: got %s, want %s", got, want)
					}
				})
			}
			expectLasting(byAgent)
			agent.signal(signal)
			time.Sleep(time.Second) // The promise. The kernel keeps it, so a slow machine cannot fail this.
			w.expect("who.test", byCentral, own, kubeDNS, own6)
			expectLasting(byCentral)

			if agent.signal(unix.SIGCONT); signal == unix.SIGKILL {
				w.agent(everything)
			}
			w.await(byAgent, own, kubeDNS, own6)
			expectLasting(byAgent)
		})
	}
}

func TestASuccessorDoesNotShareWithAHungAgent(t *testing.T) {
	w := newWorld(t)
	hung := w.agent(everything)
	hung.signal(unix.SIGSTOP)
	successor := w.launch(everything, map[string]string{"base": template}, unix.CAP_NET_ADMIN)
	eventually(t, "it gives way", func() bool { return strings.Contains(successor.log(), "leaves the queries to them") })
	time.Sleep(time.Second)
	w.expect("who.test", byCentral, own, kubeDNS, own6)
	hung.stop(unix.SIGKILL)
	w.ready(successor)
	w.expect("who.test", byAgent, own, kubeDNS, own6)
}

func TestABadCorefileLeavesTheFallBack(t *testing.T) {
	w := newWorld(t)
	agent := w.launch(everything, map[string]string{"base": ". {\ncahce\n}"}, unix.CAP_NET_ADMIN)
	if agent.wait() != 1 {
		t.Error("the agent does not fail")
	}
	contains(t, agent.log(), `Corefile:2: unknown directive "cahce"`)
	w.expect("who.test", byCentral, own, kubeDNS, own6)
}

func TestIsNotReadyUntilEveryAddressAnswers(t *testing.T) {
	w := newWorld(t)
	agent := w.launch(everything, map[string]string{"base": strings.Replace(template, "__PILLAR__LOCAL__DNS__", own, 1)}, unix.CAP_NET_ADMIN)
	eventually(t, "one address answers", func() bool { return strings.Contains(agent.log(), "Answering at "+own) })
	w.expect("who.test", byAgent, own)
	w.expect("who.test", byCentral, kubeDNS, own6)
	if contains(t, w.get("/health"), "503 no answer at "+kubeDNS); isReady(agent) {
		t.Error("the agent says that it is ready")
	}
	agent.write("base", template)
	w.ready(agent)
}

func TestTheIPVSLayoutAndTeardown(t *testing.T) {
	w := newWorld(t)
	w.node.sh("ip link add kube-ipvs0 type bridge; ip addr add " + kubeDNS + "/32 dev kube-ipvs0")
	before := w.state()
	agent := w.agent("-localip " + own + ",")
	w.expect("who.test", byAgent, own)
	w.expect("other.test", byCentral, own)
	w.expect("who.test", byCentral, kubeDNS)
	agent.stop(unix.SIGTERM)
	w.expectState(before)

	agent = w.agent("-localip " + own + "," + kubeDNS + " -upstreamsvc up -skipteardown")
	agent.stop(unix.SIGTERM)
	contains(t, agent.log(), "kube-proxy serves "+kubeDNS+" through IPVS")
	contains(t, w.state(), "keeldns-nodelocaldns")
}

func TestWithoutAddressOrRules(t *testing.T) {
	w := newWorld(t)
	before := w.state()
	files := map[string]string{"base": strings.Replace(template, "__PILLAR__LOCAL__DNS__", "0.0.0.0", 1), "stubDomains": `{"corp": ["10.244.2.2"]}`}
	w.ready(w.launch("-localip "+own+" -setupinterface=false -setupiptables=false", files))
	w.expect("who.test", byAgent, "10.244.1.1")
	w.expect("a.corp", byCentral, "10.244.1.1")
	w.expectState(before)
}

func TestSaysWhichCapabilityIsMissing(t *testing.T) {
	agent := newWorld(t).launch(everything, map[string]string{"base": template})
	agent.wait()
	contains(t, agent.log(), "needs the capability NET_ADMIN")
}

func TestBesideDnsmasq(t *testing.T) {
	for name, flags := range map[string]string{"on all addresses": "", "on loopback": "--bind-interfaces --listen-address=127.0.0.1"} {
		t.Run(name, func(t *testing.T) {
			const byDnsmasq = "192.0.2.3"
			w := newWorld(t)
			argv := strings.Fields("/usr/sbin/dnsmasq -d -C /dev/null --no-resolv --no-hosts --address=/#/" + byDnsmasq + " " + flags)
			w.node.start(nil, []uintptr{unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_ADMIN}, argv...)
			eventually(t, "dnsmasq answers", func() bool { return w.node.ask("tcp", "127.0.0.1", "a.consul", time.Second) == byDnsmasq })
			old := w.agent(everything)
			load := w.startLoad(own, own6)
			agent := w.agent(everything)
			old.stop(unix.SIGTERM)
			load.expectNoLoss()

			agent.write("stubDomains", `{"consul": ["127.0.0.1"]}`)
			eventually(t, "the stub domain is served", func() bool { return w.pod.ask("udp", own, "a.consul", time.Second) == byDnsmasq })
			w.expect("a.consul", byDnsmasq, own, kubeDNS, own6)
			w.expect("who.test", byAgent, own, kubeDNS, own6)
			agent.stop(unix.SIGKILL)
			w.await(byCentral, own, kubeDNS, own6)
		})
	}
}

func TestLeavesTheQueriesToReplicasThatItCannotReach(t *testing.T) {
	w := newWorld(t)
	w.node.sh("nft 'add table ip block; add chain ip block out { type filter hook output priority -200; }; add rule ip block out ip daddr " + upstream + " tcp dport 53 reject'")
	agent := w.launch(everything, map[string]string{"base": template}, unix.CAP_NET_ADMIN)
	eventually(t, "it holds back", func() bool { return strings.Contains(agent.log(), "leaves the queries to them") })
	if w.expect("who.test", byCentral, own, kubeDNS, own6); isReady(agent) {
		t.Error("the agent says that it is ready")
	}
	w.node.sh("nft delete table ip block")
	w.ready(agent)
	w.expect("who.test", byAgent, own, kubeDNS, own6)
}

func TestASuccessorThatHoldsBackHarmsNobody(t *testing.T) {
	const wrong = ".:53 {\nbind __PILLAR__LOCAL__DNS__\ntemplate ANY ANY {\nrcode SERVFAIL\n}\n}"
	w := newWorld(t)
	w.agent(everything)
	holdBack := func() *program {
		successor := w.launch(everything, map[string]string{"base": wrong}, unix.CAP_NET_ADMIN)
		eventually(t, "it holds back", func() bool { return strings.Contains(successor.log(), "leaves the queries to them") })
		w.await(byCentral, own, kubeDNS, own6)
		return successor
	}
	successor := holdBack()
	load := w.startLoad(own, kubeDNS, own6)
	for range 20 { // Each goes to either agent.
		contains(t, w.get("/health"), "200 OK")
	}
	load.expectNoLoss()
	successor.stop(unix.SIGKILL)
	w.await(byAgent, own, kubeDNS, own6)

	successor = holdBack()
	successor.write("base", template)
	w.ready(successor)
	w.expect("who.test", byAgent, own, kubeDNS, own6)
}

// A node-cache runs as root, so it shares no port with the agent, and leaves its rules when it is killed.
func TestTakesOverFromANodeCache(t *testing.T) {
	for _, iptables := range []string{"iptables-nft", "iptables-legacy"} {
		t.Run(iptables, func(t *testing.T) { testTakeOver(t, iptables) })
	}
}

func testTakeOver(t *testing.T, iptables string) {
	w := newWorld(t)
	w.node.sh(`ip link add nodelocaldns type bridge; ip addr add ` + own + `/32 dev nodelocaldns
		` + iptables + ` -t raw -A PREROUTING -d ` + kubeDNS + ` -p udp --dport 53 -j NOTRACK -m comment --comment "NodeLocal DNS Cache: skip conntrack"`)
	var held []net.Listener
	for _, address := range []string{own + ":53", ":9353"} {
		var (
			listener net.Listener
			err      error
		)
		w.node.do(func() { listener, err = net.Listen("tcp", address) })
		must(t, err)
		held = append(held, listener)
	}
	agent := w.agent(everything)
	w.expect("who.test", byAgent, own, kubeDNS)
	for _, listener := range held {
		must(t, listener.Close())
	}
	w.node.sh("ip link del nodelocaldns")
	eventually(t, "it has the HTTP port", func() bool { return strings.Contains(w.node.sh("ss -ltn"), ":9353") })
	w.await(byAgent, own, kubeDNS)
	contains(t, w.get("/health"), "200 OK")
	agent.stop(unix.SIGTERM)
	w.expect("who.test", byCentral, own, kubeDNS)
}

func TestWatching(t *testing.T) {
	const (
		central = ".:53 {\nhealth {\nlameduck 1m\n}\nready\nkubernetes cluster.local {\nendpoint http://127.0.0.1:1\nstartup_timeout 1ms\n}\n" +
			"prometheus :9153\nforward . 10.244.2.2\n}\n.:5353 {\nwhoami\n}"
		service = "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {clusterIP: 10.96.1.1, ports: [{port: 80}]}}"
	)
	w := newWorld(t)
	files := map[string]string{"Corefile": central, "objects.yaml": service}
	blind := w.launch(everything+" -watch", files, unix.CAP_NET_ADMIN)
	eventually(t, "it holds back", func() bool { return strings.Contains(blind.log(), "can it read the API server?") })
	w.expect("web.shop.svc.cluster.local", byCentral, own, kubeDNS, own6)
	blind.stop(unix.SIGTERM)

	w.ready(w.launch(everything+" -watch -objects objects.yaml", files, unix.CAP_NET_ADMIN))
	w.expect("web.shop.svc.cluster.local", "10.96.1.1", own, kubeDNS, own6)
	w.expect("other.test", byCentral, own)
	listening := w.node.sh("ss -Hltn | awk '{print $4}' | grep -v ^127.0.0.1: | LC_ALL=C sort")
	if diff := cmp.Diff([]string{"*:9253", "*:9353", kubeDNS + ":53", own + ":53", "[" + own6 + "]:53"}, strings.Fields(listening)); diff != "" {
		t.Error(diff)
	}
}
