//go:build e2e && linux

package node_test

import (
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/node/host"
)

func TestAnUpgradeThatAddsAnAddress(t *testing.T) {
	w := newWorld(t)
	old := w.agent(onlyOwn)
	load := w.startLoad(own, kubeDNS)
	w.agent(everything)
	w.expect("who.test", byAgent, own, kubeDNS, own6)
	old.stop(unix.SIGTERM)
	load.expectNoLoss()
}

func TestAConnectionOutlastsTheTakingOfItsAddress(t *testing.T) {
	w := newWorld(t)
	var (
		done  atomic.Bool
		ended = make(chan string, 1)
	)
	go func() {
		w.pod.enter()
		c, answer := client{network: "tcp", server: kubeDNS, timeout: patience}, byCentral
		defer c.close()
		for ; answer == byCentral && !done.Load(); time.Sleep(host.Lease / 2) {
			answer = c.ask("who.test")
		}
		ended <- answer
	}()
	eventually(t, "it has connected", func() bool { return strings.Contains(w.pod.sh("ss -Htn state established"), kubeDNS) })
	w.agent(everything)
	w.expect("who.test", byAgent, kubeDNS)
	time.Sleep(host.Lease) // For some more queries.
	if done.Store(true); <-ended != byCentral {
		t.Error("the connection has not stayed with the central replica")
	}
}

// Rules without an address, if only for a moment, have conntrack give the replies that are on their way another port.
func TestAnOlderAgentNeverPutsItsRulesBack(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	layout := func(born time.Time, addresses ...string) host.Layout {
		l := host.Layout{Link: "dns", Port: 53, ListenPort: 53, HealthPort: 8080, Born: born}
		for _, address := range addresses {
			l.Addresses = append(l.Addresses, netip.MustParseAddr(address))
		}
		return l
	}
	began := time.Now()
	old := layout(began, own)
	m.do(func() { must(t, old.InstallRules()) })
	var (
		done     atomic.Bool
		checking sync.WaitGroup
	)
	for range 4 {
		checking.Go(func() {
			for m.enter(); !done.Load(); {
				if changed, err := old.RepairRules(nil); changed || err != nil {
					t.Errorf("the older agent has changed the rules: %t, %v", changed, err)
					return
				}
			}
		})
	}
	for i := range 60 {
		next := layout(began.Add(time.Second), []string{kubeDNS, own}[i%2:]...)
		m.do(func() { must(t, next.InstallRules()) })
	}
	done.Store(true)
	checking.Wait()
}

func TestAnUpgradeThatDropsAddresses(t *testing.T) {
	for _, link := range []string{"nodelocaldns", "lo"} {
		t.Run(link, func(t *testing.T) {
			w := newWorld(t)
			w.node.sh("iptables-nft -A INPUT -i none -j DROP; ip addr add 192.0.2.9/32 dev lo")
			old := w.agent(everything + " -interfacename " + link)
			load := w.startLoad(own, kubeDNS)
			w.agent(onlyOwn + " -interfacename " + link)
			time.Sleep(2 * time.Second) // For each to check the other's rules.
			w.expect("who.test", byAgent, own, kubeDNS, own6)
			if old.stop(unix.SIGTERM); strings.Contains(old.log(), "Put back") {
				t.Error("the agents have fought")
			}
			eventually(t, "nothing of the addresses is left", func() bool {
				state := w.state()
				return !strings.Contains(state, kubeDNS) && !strings.Contains(state, own6) && !strings.Contains(state, "ip6 keeldns")
			})
			load.expectNoLoss()
			w.expect("who.test", byCentral, kubeDNS)
			contains(t, w.state(), "192.0.2.9")
		})
	}
}

func TestAnAddressWithoutRulesGoesToo(t *testing.T) {
	w := newWorld(t)
	w.node.sh("ip link add nodelocaldns type bridge; ip addr add " + kubeDNS + "/32 dev nodelocaldns")
	w.agent(onlyOwn)
	eventually(t, "the address is gone", func() bool { return !strings.Contains(w.state(), kubeDNS) })
}
