//go:build linux

package floor

import (
	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/test/lab/internal/must"
)

// echoTCP sends each connection's messages back, with as few system calls as it takes: no goroutines, timeouts or
// limits. It expects a read to give one whole query.
func echoTCP() {
	listener := must.Get(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
	must.Do(unix.SetsockoptInt(listener, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1))
	must.Do(unix.Bind(listener, &unix.SockaddrInet4{Port: 53}))
	must.Do(unix.Listen(listener, unix.SOMAXCONN))
	epoll := must.Get(unix.EpollCreate1(0))
	watch := func(fd int) {
		must.Do(unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)}))
	}
	watch(listener)
	events, buffer := make([]unix.EpollEvent, 64), make([]byte, 512)
	for {
		ready, _ := unix.EpollWait(epoll, events, -1) // Only a signal can interrupt it.
		for _, event := range events[:max(ready, 0)] {
			if fd := int(event.Fd); fd == listener {
				conn, _, err := unix.Accept(listener)
				must.Do(err)
				watch(conn)
			} else if n, _ := unix.Read(fd, buffer); n > 0 {
				buffer[4] |= 0x80                 // A response.
				_, _ = unix.Write(fd, buffer[:n]) // A failure shows as a lost query.
			} else {
				unix.Close(fd)
			}
		}
	}
}
