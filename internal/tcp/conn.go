package tcp

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/quiet"
	"github.com/keeldns/keeldns/internal/task"
)

// Conn is a net.Conn whose Write never waits. Read and Await are for its handler alone, and the rest for anybody.
type Conn struct {
	// Remote and Local are never IPv4-mapped.
	Remote, Local netip.AddrPort
	// Backlog, if not nil, hears of each change in the bytes that wait to be sent. Of a Conn it may call only Abort.
	Backlog func(change int)

	loop    *loop
	task    *task.Task
	aborted atomic.Bool

	mu      sync.Mutex
	fd      int // -1 once closed.
	watched readiness
	reading bool // The handler waits in Read. Whoever clears this must wake it.

	deadline, timerDue time.Time // The timer is only ever moved forward when it fires, which is far cheaper.
	timer              *time.Timer
	expired            bool

	unsent   []byte
	spent    int           // At most so much of its array has been sent.
	drained  chan struct{} // Closed when unsent becomes empty.
	writeErr error
}

// Read waits for its turn in the loop, and then takes what has come.
func (c *Conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(p) > 0 {
		if c.fd < 0 {
			return 0, net.ErrClosed
		} else if c.expired {
			return 0, os.ErrDeadlineExceeded
		} else if err := c.watchLocked(c.watched | readable); err != nil {
			return 0, err
		}
		c.reading = true
		c.mu.Unlock()
		c.task.Wait()
		if c.mu.Lock(); c.fd < 0 {
			continue
		}
		if n, err := quiet.Read(c.fd, p); n == 0 && err == nil {
			return 0, io.EOF
		} else if !errors.Is(err, unix.EAGAIN) {
			return n, os.NewSyscallError("read", err)
		}
	}
	return 0, nil
}

// Await runs a function that may block, while the loop goes on with others.
func (c *Conn) Await(blocking func()) {
	go func() {
		blocking()
		c.task.Wake(nil)
	}()
	c.task.Wait()
}

func (c *Conn) watchLocked(wanted readiness) (err error) {
	if wanted != c.watched {
		if err = c.loop.watch(c.fd, c.watched, wanted); err == nil {
			c.watched = wanted
		}
	}
	return err
}

// notify may come without cause, when the event was for an earlier holder of the descriptor's number.
func (c *Conn) notify(ready readiness) {
	c.mu.Lock()
	if c.fd >= 0 && ready&writable != 0 && len(c.unsent) > 0 {
		c.sendUnsentLocked()
	}
	if c.fd >= 0 && ready&readable != 0 && !c.reading {
		_ = c.watchLocked(c.watched &^ readable) // Or else the loop would spin until the next Read.
	}
	c.unlock(ready&readable != 0)
}

// unlock releases the lock, and then may go on with a waiting Read on the caller's time.
func (c *Conn) unlock(wake bool) {
	if wake = wake && c.reading; wake {
		c.reading = false
	}
	if c.mu.Unlock(); wake {
		c.task.Wake(nil)
	}
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fd < 0 {
		return net.ErrClosed
	}
	if c.deadline, c.expired = deadline, false; deadline.IsZero() || !c.timerDue.IsZero() && c.timerDue.Before(deadline) {
		return nil
	}
	if c.timerDue = deadline; c.timer == nil {
		c.timer = time.AfterFunc(time.Until(deadline), c.checkDeadline)
	} else {
		c.timer.Reset(time.Until(deadline))
	}
	return nil
}

func (c *Conn) checkDeadline() {
	c.mu.Lock()
	switch c.timerDue = (time.Time{}); {
	case c.fd < 0 || c.deadline.IsZero():
	case time.Now().Before(c.deadline):
		c.timerDue = c.deadline
		c.timer.Reset(time.Until(c.deadline))
	default:
		c.expired = true
	}
	c.unlock(c.expired)
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(deadline time.Time) error { return c.SetReadDeadline(deadline) }

// SetWriteDeadline implements net.Conn. A Write cannot miss a deadline.
func (*Conn) SetWriteDeadline(time.Time) error { return nil }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.Remote) }

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(c.Local) }

// Abort has the connection reset, which drops what the kernel holds for it. It takes no lock, and reports whether it
// was the first call.
func (c *Conn) Abort() (first bool) {
	if first = !c.aborted.Swap(true); first {
		go c.Close()
	}
	return first
}

// Aborted reports whether Abort has been called.
func (c *Conn) Aborted() bool { return c.aborted.Load() }

// Close drops what has not been given to the kernel; see Drain.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.unlock(true)
	if c.fd < 0 {
		return net.ErrClosed
	}
	if c.timer != nil {
		c.timer.Stop()
	}
	if c.aborted.Load() {
		_ = unix.SetsockoptLinger(c.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	}
	c.failWritesLocked(net.ErrClosed)
	c.loop.drop(c.fd)
	err := unix.Close(c.fd)
	c.fd = -1
	return os.NewSyscallError("close", err)
}
