//go:build !portable

package udp

import (
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// checkEvery is how many full batches in a row make it worth a system call to see what waits behind them.
const checkEvery = 4

// Crowded reports whether the socket's queue was half full at the last Read, and so may soon lose datagrams.
func (b *Batch) Crowded() bool {
	if b.received < batchSize {
		b.fullInARow = 0
		return false
	}
	if b.fullInARow++; b.fullInARow%checkEvery != 0 {
		return false
	}
	var memory [unix.SK_MEMINFO_RCVBUF + 1]uint32
	size := uint32(unsafe.Sizeof(memory))
	_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(b.socket.fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&memory)), uintptr(unsafe.Pointer(&size)), 0)
	return errno == 0 && memory[unix.SK_MEMINFO_RMEM_ALLOC] > memory[unix.SK_MEMINFO_RCVBUF]/2
}

// Lane opens a socket that gets all that one client sends to a local address of s, from any port, until it is stopped.
// Its Batch answers through s, which must stay open for longer.
func (s *Socket) Lane(client netip.Addr, local netip.AddrPort, buffer int) (*Socket, error) {
	lane, err := listen(local, buffer, false)
	if err != nil {
		return nil, err
	}
	// Linux prefers a connected socket to all others on the port, and takes port 0 to match any.
	if err := unix.Connect(lane.fd, sockaddr(netip.AddrPortFrom(client, 0))); err != nil {
		lane.Close()
		return nil, os.NewSyscallError("connect", err)
	}
	lane.outlet = s
	return lane, nil
}
