//go:build e2e && linux

package node_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// iptablesFirewall drops by default. Its jump, and its rule without a target, hold offsets that an insertion must mend.
func iptablesFirewall(kind string) string {
	return `for iptables in iptables-` + kind + ` ip6tables-` + kind + `; do
		$iptables -N known; $iptables -A known -p ipv6-icmp -j ACCEPT; $iptables -A known -m conntrack --ctstate ESTABLISHED -j ACCEPT
		$iptables -A INPUT -i none -c 7 700; $iptables -A INPUT -i lo -j ACCEPT; $iptables -A INPUT -j known; $iptables -P INPUT DROP
		$iptables -A OUTPUT -o lo -j ACCEPT; $iptables -A OUTPUT -j known
		$iptables -A OUTPUT -m conntrack --ctstate NEW -j ACCEPT; $iptables -P OUTPUT DROP
	done
	iptables-` + kind + `-save -c | iptables-` + kind + `-restore -c`
}

// firewalld is the gist of its table, on one line.
func firewalld(flags, rules string) string {
	return "table inet firewalld { " + flags + " chain zones { " + rules + " }; chain filter_INPUT { type filter hook input priority 10; " +
		"ct state established,related accept; iifname lo accept; meta l4proto ipv6-icmp accept; jump zones; reject with icmpx admin-prohibited; }; }"
}

// unusual has "ct original", on which package nftables gives up, in a chain that drops and in one that does not.
const unusual = "table inet host { chain in { type filter hook input priority 0; policy drop; ct original ip saddr 192.0.2.22 accept; " +
	"iif lo accept; meta l4proto ipv6-icmp accept; ct state established accept; }; " +
	"chain out { type filter hook output priority 0; ct original ip daddr 192.0.2.25 drop; }; }"

func TestOpensAFirewallAndCleansUp(t *testing.T) {
	for name, c := range map[string]struct {
		install, reload, list string
		rules                 int
	}{
		"iptables-nft":    {iptablesFirewall("nft"), "iptables-nft-save | grep -v keeldns | iptables-nft-restore", "iptables-nft -S; ip6tables-nft -S", 12},
		"iptables-legacy": {iptablesFirewall("legacy"), "iptables-legacy-save -c | grep -v keeldns | iptables-legacy-restore -c", "iptables-legacy -S; ip6tables-legacy -S", 12},
		"firewalld":       {"nft '" + firewalld("", "") + "'", "nft 'delete table inet firewalld; " + firewalld("", "") + "'", "nft list table inet firewalld", 6},
		"rules that package nftables cannot read": {
			"nft '" + unusual + "'", "nft 'delete table inet host; " + unusual + "'", "nft list table inet host", 6,
		},
		"nftables.conf": {
			"nft 'table ip filter { chain input { type filter hook input priority 0; policy drop; iif lo accept; ct state established accept; }; }'",
			"nft 'flush chain ip filter input; add rule ip filter input iif lo accept; add rule ip filter input ct state established accept'", "nft list table ip filter", 4,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node.sh(c.install)
			before, firewall := w.state(), w.node.sh(c.list)
			isOpen := func() bool { return strings.Count(w.node.sh(c.list), "keeldns") == c.rules }
			agent := w.agent(everything)
			if w.expect("who.test", byAgent, own, kubeDNS, own6); !isOpen() {
				t.Errorf("the firewall is:\n%s", w.node.sh(c.list))
			}
			if name == "iptables-legacy" {
				contains(t, w.node.sh("iptables-legacy-save -c"), "[7:700] -A INPUT -i none")
			}
			w.node.sh(c.reload)
			eventually(t, "it is opened again", isOpen)
			if tool, _, isIPTables := strings.Cut(c.list, " -S"); isIPTables {
				contains(t, w.node.sh(c.list), "-d "+own+"/32 -p udp -m udp --dport 53")
				w.node.sh(tool + "-save | " + tool + "-restore")
			}
			w.expect("other.test", byCentral, own, kubeDNS, own6)

			cleanUp := w.launch("-cleanup", nil, unix.CAP_NET_ADMIN)
			if cleanUp.wait() != 1 || !isOpen() {
				t.Errorf("after a clean-up under a running agent, the firewall is:\n%s", w.node.sh(c.list))
			}
			contains(t, cleanUp.log(), "stop it first")
			agent.stop(unix.SIGKILL)
			for range 2 {
				if w.ready(w.launch("-cleanup -stay", nil, unix.CAP_NET_ADMIN)).stop(unix.SIGTERM) != 0 {
					t.Error("the clean-up fails")
				}
				w.expectState(before)
			}
			if diff := cmp.Diff(firewall, w.node.sh(c.list)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestGivesWayToALockedFirewall(t *testing.T) {
	w := newWorld(t)
	owner := exec.Command("nft", "--interactive")
	commands, err := owner.StdinPipe()
	must(t, err)
	w.node.do(func() { err = owner.Start() })
	must(t, err)
	t.Cleanup(func() { _, _ = commands.Close(), owner.Wait() })
	order := func(line, result string) {
		_, err := commands.Write([]byte(line + "\n"))
		must(t, err)
		eventually(t, "the firewall has "+result, func() bool { return strings.Contains(w.state(), result) })
	}
	order(firewalld("flags owner;", "tcp dport 53 accept;"), "flags owner")

	load := w.startLoad(kubeDNS)
	agent := w.launch(everything, map[string]string{"base": template}, unix.CAP_NET_ADMIN)
	const reason = "the firewall's table firewalld drops by default and is locked"
	eventually(t, "it says why", func() bool { return strings.Contains(agent.log(), reason) })
	contains(t, w.get("/health"), "503 "+reason)
	if w.expect("who.test", byCentral, own, kubeDNS, own6); isReady(agent) {
		t.Error("the agent says that it is ready")
	}
	order("add rule inet firewalld zones udp dport 53 accept", "udp dport 53 accept")
	w.ready(agent)
	w.expect("who.test", byAgent, own, kubeDNS, own6)
	load.expectNoLoss()
}
