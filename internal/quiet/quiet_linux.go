package quiet

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

type quietConn struct {
	net.Conn
	raw              syscall.RawConn
	reading, writing transfer
}

// transfer is the state of a Read or a Write. It lives here so that they allocate nothing.
type transfer struct {
	attempt func(fd uintptr) (done bool)
	buffer  []byte
	count   uintptr
	errno   syscall.Errno
}

// Conn wraps a stream socket. The result takes one Read and one Write at a time, as crypto/tls and net/http call them.
func Conn(conn net.Conn) net.Conn {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return conn
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn
	}
	c := &quietConn{Conn: conn, raw: raw}
	c.reading.attempt = func(fd uintptr) bool { return c.reading.call(syscall.SYS_RECVFROM, fd, 0) }
	c.writing.attempt = func(fd uintptr) bool { return c.writing.call(syscall.SYS_SENDTO, fd, syscall.MSG_NOSIGNAL) }
	return c
}

func (t *transfer) call(trap, fd, flags uintptr) (done bool) {
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		t.count, _, t.errno = syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(&t.buffer[0])), uintptr(len(t.buffer)), flags, 0, 0)
	}
	return t.errno != syscall.EAGAIN
}

// run moves some of p, once await has found the socket ready.
func (t *transfer) run(name string, await func(attempt func(uintptr) bool) error, p []byte) (int, error) {
	t.buffer = p
	err := await(t.attempt)
	switch t.buffer = nil; {
	case err != nil:
		return 0, err
	case t.errno != 0:
		return 0, os.NewSyscallError(name, t.errno)
	}
	return int(t.count), nil
}

func (c *quietConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := c.reading.run("read", c.raw.Read, p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *quietConn) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = c.writing.run("write", c.raw.Write, p[written:])
	}
	return written, err
}
