//go:build linux

package load

import (
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/test/lab/internal/mmsg"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

const udpSockets = 4

// flight is the state of a UDP load. Times count from its beginning.
type flight struct {
	Outcome
	next     Stream
	polls    [udpSockets]unix.PollFd
	ids      [udpSockets]uint16
	pending  []pending // By socket and ID.
	sources  [][]byte  // A control message for each pod address, of IPv4 only.
	server   unix.RawSockaddrInet4
	out, in  *mmsg.Batch
	began    time.Time
	lastSeen time.Duration
}

type pending struct {
	Question
	sentAt time.Duration
}

func nodeAddress() [4]byte { return [4]byte(net.ParseIP(sandbox.NodeIP).To4()) }

func (l Load) takeOff() *flight {
	f := &flight{
		next: l.Next, pending: make([]pending, udpSockets<<16), out: mmsg.New(), in: mmsg.New(),
		server: unix.RawSockaddrInet4{Family: unix.AF_INET, Port: binary.NativeEndian.Uint16([]byte{0, 53}), Addr: nodeAddress()},
	}
	sandbox.Pod.Do(func() {
		for i := range f.polls {
			f.polls[i] = unix.PollFd{Fd: int32(l.openSocket()), Events: unix.POLLIN}
		}
	})
	if !l.V6 {
		for _, host := range l.hosts() {
			f.sources = append(f.sources, unix.PktInfo4(&unix.Inet4Pktinfo{Spec_dst: [4]byte(sandbox.PodIP(host))}))
		}
		for i := range mmsg.Size {
			f.out.SetPeer(i, &f.server)
		}
	}
	f.began = time.Now()
	return f
}

func (l Load) openSocket() (fd int) {
	if l.V6 {
		fd = must.Get(unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))
		must.Do(unix.Connect(fd, &unix.SockaddrInet6{Port: 53, Addr: [16]byte(net.ParseIP(sandbox.NodeIP6))}))
	} else {
		fd = must.Get(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))
	}
	must.Do(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 8<<20))
	return fd
}

// UDP sends the load in batches from a few sockets.
func (l Load) UDP() Outcome {
	f, givenUp := l.takeOff(), 0
	for turn := 0; ; turn++ {
		socket, now := turn%udpSockets, time.Since(f.began)
		due := l.Window - f.Lost() + givenUp
		if l.Rate > 0 {
			due = int(now.Seconds()*float64(l.Rate)) - f.Sent
		} else if now-f.lastSeen > 200*time.Millisecond { // Lost queries must not close the window for good.
			givenUp, f.lastSeen = f.Lost(), now
		}
		if l.Limit > 0 {
			due = min(due, l.Limit-f.Sent)
		}
		if l.goesOn(now, f.Sent) {
			f.Elapsed = now
		} else if due = 0; f.Lost() == givenUp || now > f.Elapsed+patience {
			break
		}
		if due > 0 {
			f.send(socket, min(due, mmsg.Size), now)
		}
		if f.receive(socket) == 0 && due <= 0 && socket == 0 && l.Rate > 0 {
			_, _ = unix.Poll(f.polls[:], 1) // Only a pause; an error just shortens it.
		}
	}
	for _, p := range f.polls {
		unix.Close(int(p.Fd))
	}
	slices.Sort(f.latencies)
	return f.Outcome
}

func (f *flight) send(socket, count int, now time.Duration) {
	for i := range count {
		q := f.next(f.Sent)
		f.ids[socket]++
		f.pending[socket<<16|int(f.ids[socket])] = pending{q, now}
		f.out.Vectors[i].SetLen(copy(f.out.Buffers[i][:], q.wire))
		binary.BigEndian.PutUint16(f.out.Buffers[i][:], f.ids[socket])
		if len(f.sources) > 0 {
			source := f.sources[f.Sent%len(f.sources)]
			f.out.Headers[i].Control = &source[0]
			f.out.Headers[i].SetControllen(len(source))
		}
		if f.Sent++; q.ignored {
			f.Right++ // Until a reply comes after all.
		}
	}
	f.out.Send(int(f.polls[socket].Fd), count)
}

func (f *flight) receive(socket int) int {
	received := f.in.Receive(int(f.polls[socket].Fd), unix.MSG_DONTWAIT)
	now := time.Since(f.began)
	for i := range received {
		if p := &f.pending[socket<<16|int(binary.BigEndian.Uint16(f.in.Buffers[i][:]))]; p.wire != nil {
			if p.ignored {
				f.Right--
			}
			f.count(!p.ignored && p.answeredBy(f.in.Buffers[i][:f.in.Headers[i].Length]), now-p.sentAt)
			p.wire, f.lastSeen = nil, now
		}
	}
	return received
}

// Serial sends one query at a time from a blocking socket, as a stub resolver does.
func (l Load) Serial() (o Outcome) {
	sandbox.Pod.Do(func() {
		fd := must.Get(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))
		defer unix.Close(fd)
		must.Do(unix.Connect(fd, &unix.SockaddrInet4{Port: 53, Addr: nodeAddress()}))
		must.Do(unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 1}))
		buffer := make([]byte, 1232)
		for began := time.Now(); l.goesOn(o.Elapsed, o.Sent); o.Elapsed = time.Since(began) {
			q, sentAt := l.Next(o.Sent), time.Now()
			o.Sent++
			_, _ = unix.Write(fd, q.wire) // A failure shows as a lost query.
			n, err := unix.Read(fd, buffer)
			for errors.Is(err, unix.EINTR) {
				n, err = unix.Read(fd, buffer)
			}
			if err == nil {
				o.count(q.answeredBy(buffer[:n]), time.Since(sentAt))
			}
		}
	})
	slices.Sort(o.latencies)
	return o
}
