package tcp

import (
	"bytes"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/quiet"
)

// Write keeps a copy of what the kernel has no room for, which the loop sends later. The caller must bound that.
func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rest := p
	if c.writeErr == nil && len(c.unsent) == 0 {
		rest = p[c.sendLocked(p):]
	}
	if c.writeErr == nil && len(rest) > 0 {
		c.setUnsentLocked(append(c.unsent, rest...))
		if err := c.watchLocked(c.watched | writable); err != nil {
			c.failWritesLocked(err)
		}
	}
	if c.writeErr != nil {
		return 0, c.writeErr
	}
	return len(p), nil
}

func (c *Conn) sendLocked(p []byte) (sent int) {
	sent, err := quiet.Write(c.fd, p)
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		c.failWritesLocked(os.NewSyscallError("write", err))
	}
	return sent
}

func (c *Conn) sendUnsentLocked() {
	if sent := c.sendLocked(c.unsent); sent > 0 {
		rest := c.unsent[sent:]
		if c.spent += sent; c.spent > len(rest) {
			rest, c.spent = bytes.Clone(rest), 0 // Or else the array would hold far more than is counted.
		}
		c.setUnsentLocked(rest)
	}
}

func (c *Conn) failWritesLocked(err error) {
	if c.writeErr = err; len(c.unsent) > 0 {
		c.setUnsentLocked(nil)
	}
}

func (c *Conn) setUnsentLocked(unsent []byte) {
	if c.Backlog != nil {
		c.Backlog(len(unsent) - len(c.unsent))
	}
	if len(c.unsent) == 0 {
		c.drained = make(chan struct{})
	}
	if c.unsent = unsent; len(unsent) == 0 {
		c.unsent = nil
		close(c.drained)
		_ = c.watchLocked(c.watched &^ writable)
	}
}

// Behind reports whether some of what was written has not been given to the kernel.
func (c *Conn) Behind() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.unsent) > 0
}

// Drain blocks while the Conn is Behind, so a handler must Await it. It returns false if its patience ran out.
func (c *Conn) Drain(patience time.Duration) (inTime bool) {
	c.mu.Lock()
	behind, drained := len(c.unsent) > 0, c.drained
	c.mu.Unlock()
	if !behind {
		return true
	}
	select {
	case <-drained:
		return true
	case <-time.After(patience):
		return false
	}
}

// CloseWrite tells the client that no more will come. Drain comes first.
func (c *Conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return os.NewSyscallError("shutdown", unix.Shutdown(c.fd, unix.SHUT_WR))
}
