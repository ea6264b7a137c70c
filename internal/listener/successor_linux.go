package listener

import (
	"net"

	"golang.org/x/sys/unix"
)

// preferSuccessor sends new connections to the second listener on a shared port, if there is one. None is then queued
// on the first when that closes, where it would be reset. It is only an improvement, so a failure is ignored.
func preferSuccessor(listener *net.TCPListener) {
	if conn, err := listener.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			second := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: 1}}
			_ = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_REUSEPORT_CBPF, &second)
		})
	}
}
