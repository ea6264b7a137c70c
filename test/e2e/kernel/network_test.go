//go:build linux && e2e

package kernel_test

import (
	"errors"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

const attached = "keeldns_kernel_cache_interfaces"

func TestInterfacesAreFollowed(t *testing.T) {
	s := newStage(t, onNode()).start()
	s.sh("ip -n node tuntap add vethtun mode tun")
	s.sh(`ip link add eth1 type veth peer name veth1 netns node; ip addr add 10.244.3.2/24 dev eth1; ip link set eth1 up`)
	t.Cleanup(func() { s.sh("ip link del eth1 || :") })
	const up = "ip -n node addr add 10.244.3.1/24 dev veth1; ip -n node link set veth1 up"
	s.sh(up)
	s.fromKernel("10.244.3.1", question(web))
	s.awaitMetric(attached, 2)

	s.must(s.server.Signal(unix.SIGSTOP)) // So that it cannot see the interface missing.
	s.sh("ip -n node link set veth1 netns dns; ip -n dns link set veth1 netns node;" + up)
	s.must(s.server.Signal(unix.SIGCONT))
	s.fromKernel("10.244.3.1", question(web))

	s.sh("ip -n node link set veth1 down; ip -n node link set veth1 name other")
	s.awaitMetric(attached, 1)
	s.sh("ip -n node link set other name veth1")
	s.awaitMetric(attached, 2)
	s.sh("ip link del eth1")
	s.awaitMetric(attached, 1)
	if strings.Count(s.server.Log(), "cannot answer on vethtun: it is not an Ethernet interface") != 1 {
		t.Error(s.server.Log())
	}
}

func TestOnAPortOfABridge(t *testing.T) {
	s := newStage(t, onNode())
	s.sh(`ip -n node link add cni0 address 02:00:00:00:00:01 type bridge; ip -n node addr flush veth0
		ip -n node link set veth0 master cni0; ip -n node addr add 10.244.1.1/24 dev cni0; ip -n node link set cni0 up`)
	s.start().fromKernel(s.v4, question(web))
}

func TestAnAddressThatTheHostGivesUp(t *testing.T) {
	const extra = "169.254.20.10"
	s := newStage(t, onNode()).start()
	s.sh("ip -n node addr add " + extra + " dev lo")
	s.fromKernel(extra, question(web))
	s.sh("ip -n node addr del " + extra + " dev lo")
	s.eventually("silence", func() bool { return silent(extra) })
}

func TestAReplyAboveTheMTUIsLeftToTheStack(t *testing.T) {
	s := newStage(t, onNode())
	s.sh("sed -i '/loadbalance/d; s/cache 30/cache 30 {\\nkeepttl\\n}/' Corefile")
	big := question("big-60.example.com.").SetEdns0(1232, false)
	s.start().fromKernel(s.v4, big)
	s.sh("ip -n node link set veth0 mtu 576; ip link set eth0 mtu 576")
	s.eventually("fragments", func() bool {
		reply, err := exchange(s.v4, big, patience/20)
		return err == nil && len(reply.Answer) == 60
	})
	s.fromKernel(s.v4, question(web))
}

// counter attaches a program to the node's veth0, which counts the packets that it passes on.
func (s *stage) counter() (count func() uint64) {
	counts, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	s.must(err)
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.SchedCLS, Instructions: asm.Instructions{
		asm.LoadMapValue(asm.R1, counts.FD(), 0), asm.Mov.Imm(asm.R2, 1), asm.StoreXAdd(asm.R1, asm.R2, asm.DWord), asm.Mov.Imm(asm.R0, -1), asm.Return(),
	}})
	s.must(err)
	node, err := os.Open("/run/netns/node")
	s.must(err)
	defer node.Close()
	var attachment link.Link
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked: the thread ends with the goroutine.
		err := unix.Setns(int(node.Fd()), unix.CLONE_NEWNET)
		var veth0 *net.Interface
		if err == nil {
			veth0, err = net.InterfaceByName("veth0")
		}
		if err == nil {
			attachment, err = link.AttachTCX(link.TCXOptions{Interface: veth0.Index, Program: program, Attach: ebpf.AttachTCXIngress})
		}
		result <- err
	}()
	s.must(<-result)
	s.Cleanup(func() { s.must(errors.Join(attachment.Close(), program.Close(), counts.Close())) })
	return func() (n uint64) {
		s.must(counts.Lookup(uint32(0), &n))
		return n
	}
}

func TestBesideOtherPrograms(t *testing.T) {
	const queries = 100
	s := newStage(t, onNode())
	earlier := s.counter()
	s.start().fromKernel(s.v4, question(web))
	later := s.counter()
	for range queries {
		_, err := exchange(s.v4, question(web), patience)
		s.must(err)
	}
	if s.metric(attached); earlier() < queries || later() == 0 || later() >= queries {
		t.Errorf("the earlier program saw %d packets, and the later one %d", earlier(), later())
	}
}
