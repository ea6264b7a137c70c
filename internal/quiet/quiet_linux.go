package quiet

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// Read takes what a socket in non-blocking mode has.
func Read(fd int, p []byte) (int, error) { return call(syscall.SYS_RECVFROM, fd, p, 0) }

// Write gives a socket in non-blocking mode what it has room for.
func Write(fd int, p []byte) (int, error) {
	return call(syscall.SYS_SENDTO, fd, p, syscall.MSG_NOSIGNAL)
}

func call(trap uintptr, fd int, p []byte, flags uintptr) (int, error) {
	n, _, errno := syscall.RawSyscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

type quietConn struct {
	net.Conn
	raw              syscall.RawConn
	reading, writing transfer
}

// transfer is the state of a Read or a Write. It lives here so that they allocate nothing.
type transfer struct {
	attempt func(fd uintptr) (done bool)
	buffer  []byte
	count   int
	err     error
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
	c.reading.attempt = func(fd uintptr) bool { return c.reading.call(Read, fd) }
	c.writing.attempt = func(fd uintptr) bool { return c.writing.call(Write, fd) }
	return c
}

func (t *transfer) call(move func(int, []byte) (int, error), fd uintptr) (done bool) {
	t.count, t.err = move(int(fd), t.buffer)
	return !errors.Is(t.err, syscall.EAGAIN)
}

// run moves some of p, once await has found the socket ready.
func (t *transfer) run(name string, await func(attempt func(uintptr) bool) error, p []byte) (int, error) {
	t.buffer = p
	err := await(t.attempt)
	switch t.buffer = nil; {
	case err != nil:
		return 0, err
	case t.err != nil:
		return 0, os.NewSyscallError(name, t.err)
	}
	return t.count, nil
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
