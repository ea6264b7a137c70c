//go:build linux

package sandbox

import (
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/test/internal/client"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

// The node's end of the pod's link.
const (
	NodeDevice = "veth0"
	NodeIP     = "10.244.0.1"
	NodeIP6    = "fd00:244::1"
)

// Namespace is a network namespace beside the node's.
type Namespace string

// The namespaces.
const (
	Pod     Namespace = "pod"
	Outside Namespace = "outside"
)

// Do runs f on a thread of its own in the namespace. The sockets that f opens stay there.
func (n Namespace) Do(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // Never unlocked: the thread ends with the goroutine.
		ns := must.Get(os.Open("/run/netns/" + string(n)))
		defer ns.Close()
		must.Do(unix.Setns(int(ns.Fd()), unix.CLONE_NEWNET))
		f()
	}()
	<-done
}

// PodIP gives the pod address that ends in host.
func PodIP(host byte) net.IP { return net.IP{10, 244, 0, host} }

// Dial connects from the pod to the node.
func Dial(route client.Route, timeout time.Duration) (conn net.Conn, err error) {
	Pod.Do(func() { conn, err = DialWithin(route, timeout) })
	return conn, err
}

// DialWithin is Dial for a caller that is in Pod.Do already, which spares a thread for each connection.
func DialWithin(route client.Route, timeout time.Duration) (net.Conn, error) {
	dialer, to := net.Dialer{Timeout: timeout}, NodeIP
	if route.V6 {
		to = NodeIP6
	}
	if from := net.ParseIP(route.From); from != nil && route.Network == "tcp" {
		dialer.LocalAddr = &net.TCPAddr{IP: from}
	} else if from != nil {
		dialer.LocalAddr = &net.UDPAddr{IP: from}
	}
	return dialer.Dial(route.Network, net.JoinHostPort(to, strconv.Itoa(route.Port)))
}

// NodeHasUDPSocket tells whether a server is listening, as nothing else on the node uses UDP.
func NodeHasUDPSocket() bool {
	const headers = 2
	sockets := string(must.Get(os.ReadFile("/proc/net/udp"))) + string(must.Get(os.ReadFile("/proc/net/udp6")))
	return strings.Count(sockets, "\n") > headers
}

// VerifyChecksums turns checksum offload off on the pod's link, since a veth otherwise lets a wrong checksum through.
func VerifyChecksums() {
	disableOffload(NodeDevice)
	Pod.Do(func() { disableOffload("eth0") })
}

func disableOffload(device string) {
	fd := must.Get(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
	defer unix.Close(fd)
	request := struct {
		name [unix.IFNAMSIZ]byte
		data *[2]uint32
		_    [16]byte
	}{data: &[2]uint32{unix.ETHTOOL_STXCSUM, 0}}
	copy(request.name[:], device)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		must.Do(errno)
	}
}
