package apiserver

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// quietConn reads without telling the scheduler of the system call, which cannot block. Telling it would wake the
// runtime's monitor thread for every event that reaches an idle process.
type quietConn struct {
	net.Conn
	raw syscall.RawConn

	// The state of the present Read lives here, so that it allocates nothing.
	attempt func(fd uintptr) (done bool)
	into    []byte
	count   uintptr
	errno   syscall.Errno
}

func quiet(conn net.Conn) net.Conn {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return conn
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn
	}
	c := &quietConn{Conn: conn, raw: raw}
	c.attempt = func(fd uintptr) bool {
		for c.errno = syscall.EINTR; c.errno == syscall.EINTR; {
			c.count, _, c.errno = syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&c.into[0])), uintptr(len(c.into)))
		}
		return c.errno != syscall.EAGAIN
	}
	return c
}

// Read is for one goroutine at a time, which is how net/http calls it.
func (c *quietConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.into = p
	switch err := c.raw.Read(c.attempt); {
	case err != nil:
		return 0, err
	case c.errno != 0:
		return 0, os.NewSyscallError("read", c.errno)
	case c.count == 0:
		return 0, io.EOF
	}
	return int(c.count), nil
}
