package tcp_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/tcp"
)

const patience = 30 * time.Second

type server struct {
	t        *testing.T
	address  string
	failures chan error
}

func serve(t *testing.T, loops int, handle func(*tcp.Conn)) server {
	l, err := tcp.Listen(netip.MustParseAddrPort("127.0.0.1:0"), loops)
	if err != nil {
		t.Fatal(err)
	}
	s := server{t, fmt.Sprint("127.0.0.1:", l.Port()), make(chan error, 1)}
	l.Serve(handle, func(err error) {
		select {
		case s.failures <- err:
		default:
		}
	})
	t.Cleanup(l.Close)
	return s
}

func (s server) dial() net.Conn {
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return conn
}

func echo(c *tcp.Conn) { _, _ = io.Copy(c, c) }

func expectEcho(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	got := make([]byte, len(text))
	_, _ = conn.Write([]byte(text))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != text {
		t.Errorf("sent %q and got %q: %v", text, got, err)
	}
}

func TestConnectionsThatComeAndGoGetTheirOwnBytes(t *testing.T) {
	s := serve(t, 3, echo)
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			for i := range 100 {
				conn := s.dial()
				expectEcho(t, conn, fmt.Sprint(client, " ", i))
				conn.Close()
			}
		})
	}
	clients.Wait()
}

func TestAConnKnowsBothAddresses(t *testing.T) {
	conn := serve(t, 1, func(c *tcp.Conn) { fmt.Fprint(c, c.Remote, " ", c.Local) }).dial()
	if got, err := io.ReadAll(conn); string(got) != fmt.Sprint(conn.LocalAddr(), " ", conn.RemoteAddr()) {
		t.Errorf("got %q: %v", got, err)
	}
}

func TestWhatTheKernelHasNoRoomForIsSentLaterAndInOrder(t *testing.T) {
	var backlog atomic.Int64
	sent, behind := bytes.Repeat([]byte("0123456"), 300_000), make(chan int64, 1)
	conn := serve(t, 1, func(c *tcp.Conn) {
		c.Backlog = func(change int) { backlog.Add(int64(change)) }
		_, _ = c.Write(sent[:len(sent)/2])
		_, _ = c.Write(sent[len(sent)/2:])
		behind <- backlog.Load()
		c.Await(func() { c.Drain(patience) })
	}).dial()
	if kept := <-behind; kept <= 0 || kept >= int64(len(sent)) {
		t.Errorf("%d of %d bytes were kept", kept, len(sent))
	}
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) || backlog.Load() != 0 {
		t.Errorf("read %d bytes, and %d are still counted: %v", len(got), backlog.Load(), err)
	}
}

func TestDrainEnds(t *testing.T) {
	for name, c := range map[string]struct {
		patience time.Duration
		leaves   bool
	}{"when the client does not read": {time.Millisecond, false}, "when the client has gone": {patience, true}} {
		t.Run(name, func(t *testing.T) {
			written, inTime := make(chan struct{}), make(chan bool, 1)
			conn := serve(t, 1, func(conn *tcp.Conn) {
				_, _ = conn.Write(make([]byte, 8<<20))
				close(written)
				conn.Await(func() { inTime <- conn.Drain(c.patience) })
			}).dial()
			if <-written; c.leaves {
				conn.Close()
			}
			if got := <-inTime; got != c.leaves {
				t.Errorf("Drain gave %v", got)
			}
		})
	}
}

func TestAHandlerThatAwaitsHoldsUpNoOtherAndMissesNothing(t *testing.T) {
	var count atomic.Int32
	release := make(chan struct{})
	s := serve(t, 1, func(c *tcp.Conn) {
		if count.Add(1) == 1 {
			_, _ = c.Read(make([]byte, 1))
			c.Await(func() { <-release })
		}
		echo(c)
	})
	waiting := s.dial()
	_, _ = waiting.Write([]byte("-early"))
	expectEcho(t, s.dial(), "other")
	close(release)
	got := make([]byte, len("early"))
	if _, err := io.ReadFull(waiting, got); string(got) != "early" {
		t.Errorf("got %q: %v", got, err)
	}
}

func TestAClientThatNeverPausesLeavesRoomForOthers(t *testing.T) {
	var count atomic.Int32
	s := serve(t, 1, func(c *tcp.Conn) {
		if count.Add(1) > 1 {
			echo(c)
			return
		}
		for err := error(nil); err == nil; {
			_, err = c.Read(make([]byte, 1))
		}
	})
	flood := s.dial()
	go func() {
		for err := error(nil); err == nil; {
			_, err = flood.Write(make([]byte, 1<<16))
		}
	}()
	expectEcho(t, s.dial(), "other")
	_ = flood.(*net.TCPConn).SetLinger(0)
}

func TestTheLastDeadlineCounts(t *testing.T) {
	const last = 50 * time.Millisecond
	for name, first := range map[string]time.Duration{"when it is later": last / 5, "when it is earlier": time.Hour} {
		t.Run(name, func(t *testing.T) {
			conn := serve(t, 1, func(c *tcp.Conn) {
				began := time.Now()
				_, _ = c.SetReadDeadline(began.Add(first)), c.SetReadDeadline(began.Add(last))
				_, err := c.Read(make([]byte, 1))
				fmt.Fprint(c, errors.Is(err, os.ErrDeadlineExceeded), time.Since(began) >= last)
			}).dial()
			if got, err := io.ReadAll(conn); string(got) != "true true" {
				t.Errorf("timed out, and not too soon: %q, %v", got, err)
			}
		})
	}
}

func TestAbortEndsAReadAndResetsTheClient(t *testing.T) {
	conns, ended := make(chan *tcp.Conn, 1), make(chan error, 1)
	conn := serve(t, 1, func(c *tcp.Conn) {
		conns <- c
		_, err := c.Read(make([]byte, 1))
		ended <- err
	}).dial()
	if c := <-conns; !c.Abort() || c.Abort() {
		t.Error("not just the first Abort said that it was")
	}
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the client got %v", err)
	}
	if err := <-ended; !errors.Is(err, net.ErrClosed) {
		t.Errorf("the handler got %v", err)
	}
}

func TestCloseServesThoseThatStillWaitToBeAccepted(t *testing.T) {
	const waiting = 100
	l, err := tcp.Listen(netip.MustParseAddrPort("127.0.0.1:0"), 1)
	if err != nil {
		t.Fatal(err)
	}
	var count atomic.Int32
	stuck, release := make(chan struct{}), make(chan struct{})
	l.Serve(func(c *tcp.Conn) {
		switch count.Add(1) {
		case 1: // It holds up the loop, as busy connections would.
			_, _ = c.Read(make([]byte, 1))
			close(stuck)
			select {
			case <-release:
			case <-time.After(patience):
			}
		case 1 + waiting:
			close(release)
		}
	}, func(err error) { t.Error(err) })
	s := server{t: t, address: fmt.Sprint("127.0.0.1:", l.Port())}
	s.dial().Close()
	<-stuck
	for range waiting {
		s.dial()
	}
	if l.Close(); count.Load() != 1+waiting {
		t.Errorf("%d connections were served", count.Load())
	}
}

func TestWhatHasBeenSentIsNotHeldOnTo(t *testing.T) {
	const size = 16 << 20
	conn := serve(t, 1, func(c *tcp.Conn) {
		_, _ = c.Write(make([]byte, size))
		c.Await(func() { c.Drain(patience) })
	}).dial()
	_ = conn.(*net.TCPConn).SetReadBuffer(128 << 10)
	if _, err := io.CopyN(io.Discard, conn, size-size/16); err != nil {
		t.Fatal(err)
	}
	var memory runtime.MemStats
	runtime.GC()
	if runtime.ReadMemStats(&memory); memory.HeapAlloc > size/2 {
		t.Errorf("the heap has %d bytes", memory.HeapAlloc)
	}
}

func TestAcceptingGoesOnOnceThereAreDescriptorsAgain(t *testing.T) {
	s := serve(t, 1, echo)
	open := s.dial()
	expectEcho(t, open, "before")
	var usual syscall.Rlimit
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err = errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual)); err != nil {
		t.Fatal(err)
	}
	file := os.NewFile(uintptr(fd), "client")
	restore := func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual) }
	defer restore()
	to := netip.MustParseAddrPort(s.address)
	if err := errors.Join(
		syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: uint64(fd), Max: usual.Max}),
		syscall.Connect(fd, &syscall.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}),
	); err != nil && !errors.Is(err, syscall.EINTR) {
		t.Fatal(err)
	}
	if err := <-s.failures; !errors.Is(err, syscall.EMFILE) {
		t.Errorf("the failure was %v", err)
	}
	expectEcho(t, open, "meanwhile")
	restore()
	late, err := net.FileConn(file)
	if err = errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	defer late.Close()
	_ = late.SetDeadline(time.Now().Add(patience))
	expectEcho(t, late, "after")
}
