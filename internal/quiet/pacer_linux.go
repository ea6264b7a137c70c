package quiet

import (
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/clock"
)

const (
	// A reader is busy after a window with so many messages, which is 2,000 a second.
	window       = 50 * time.Millisecond
	busyMessages = 100
	// yieldEvery is below the 10 ms after which the monitor thread takes the processor from a goroutine.
	yieldEvery = 7 * time.Millisecond
)

// Pacer chooses how a reader waits. A busy one does best to block in its system call. A quiet one waits in Go's network
// poller, because the runtime meets each long system call with some sixty wake-ups of its monitor thread.
type Pacer struct {
	watched int
	epoll   *os.File // Holds watched while the reader is quiet. The network poller watches this in turn.
	number  int
	conn    syscall.RawConn
	ready   func(epoll uintptr) bool
	events  [1]unix.EpollEvent

	quiet          bool
	messages       int
	since, yielded clock.Instant
}

// NewPacer returns a Pacer for the reader of a descriptor.
func NewPacer(watched int) (*Pacer, error) {
	number, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	_ = unix.SetNonblock(number, true) // It is what makes NewFile use the network poller.
	p := &Pacer{watched: watched, epoll: os.NewFile(uintptr(number), "epoll"), number: number}
	p.conn, _ = p.epoll.SyscallConn() // It fails only for a closed file.
	p.ready = func(epoll uintptr) bool {
		n, _ := unix.EpollWait(int(epoll), p.events[:], 0)
		return n != 0
	}
	return p, nil
}

// Await comes before each blocking read, with how many messages the last one gave.
// If it fails, the read itself does the waiting.
func (p *Pacer) Await(messages int) {
	now := clock.Now()
	if p.messages += messages; now.Sub(p.since) >= window {
		quiet := time.Duration(p.messages)*window < busyMessages*now.Sub(p.since)
		if p.messages, p.since = 0, now; quiet != p.quiet {
			p.setQuiet(quiet)
		}
	}
	if !p.quiet && now.Sub(p.yielded) >= yieldEvery {
		p.yielded = now
		runtime.Gosched()
	}
	if p.quiet {
		_ = p.conn.Read(p.ready)
	}
}

func (p *Pacer) setQuiet(quiet bool) {
	operation := unix.EPOLL_CTL_DEL
	if quiet {
		operation = unix.EPOLL_CTL_ADD
	}
	if unix.EpollCtl(p.number, operation, p.watched, &unix.EpollEvent{Events: unix.EPOLLIN}) == nil {
		p.quiet = quiet
	}
}

// Close frees the Pacer, but not the descriptor that it watches.
func (p *Pacer) Close() { _ = p.epoll.Close() }
