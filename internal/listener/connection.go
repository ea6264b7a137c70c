package listener

import (
	"container/list"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fair"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/quiet"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/task"
)

const (
	// A connection starts with a small buffer, and gets the large one once it fills that. Its size is the limit on a query.
	smallRead = 512
	largeRead = 4096
	// Replies are written together, up to so many bytes or so many of them.
	flushBytes   = 16 << 10
	flushReplies = 32
	// lastCall is how long a closing listener still takes what is on its way.
	lastCall = 50 * time.Millisecond
)

var outBuffers = sync.Pool{New: func() any { return new([]byte) }}

// connection serves one client. Its queries are answered as their answers come, not in order (RFC 7766).
type connection struct {
	listener *TCP
	raw      *net.TCPConn
	stream   net.Conn // The same, or TLS over it.
	client   pipeline.Client
	place    fair.Place[connection]
	isCut    atomic.Bool

	// These are guarded by the lock of Connections.
	owed       int
	behind     *list.Element
	writtenOff bool

	writing sync.Mutex
	writers sync.WaitGroup

	mu      sync.Mutex
	late    []byte // Replies that had to wait, and now wait for a writer.
	sending bool
}

func newConnection(t *TCP, raw *net.TCPConn) *connection {
	c := &connection{listener: t, raw: raw, stream: quiet.Conn(raw)}
	c.client = pipeline.Client{Remote: addressOf(raw.RemoteAddr()), Local: addressOf(raw.LocalAddr()), Transport: pipeline.TCP}
	if config := t.served.Load().TLS; config != nil {
		c.stream, c.client.Transport = tls.Server(c.stream, config), pipeline.TLS
	}
	return c
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr) // A nil one gives the zero AddrPort.
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
}

// cut ends the connection at once, and drops what the kernel still holds for it. It does not block.
func (c *connection) cut(reason *metrics.Counter) {
	if !c.isCut.Swap(true) {
		reason.Inc()
		_ = c.raw.SetLinger(0)
		go c.raw.Close()
	}
}

func (c *connection) serve() {
	t := c.listener
	_ = c.raw.SetDeadline(time.Now().Add(t.served.Load().Read)) // A TLS handshake writes too.
	stop := context.AfterFunc(t.stopping, func() { _ = c.raw.SetReadDeadline(time.Now().Add(lastCall)) })
	responder := t.engine.NewResponder(c)
	unread := c.read(responder)
	stop()
	responder.Close()
	c.writers.Wait()
	if unread {
		// Closing with queries unread would reset the connection, and the client might lose its last replies.
		_, _ = c.raw.CloseWrite(), c.raw.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, c.raw)
	}
	_ = c.stream.Close()
	t.connections.gate.Leave(&c.place)
}

// read answers queries until there is a reason to stop, and reports whether the client may have sent more.
func (c *connection) read(responder *replies.Responder) (unread bool) {
	t := c.listener
	buffer, filled, queries := make([]byte, smallRead), 0, 0
	for {
		n, err := c.stream.Read(buffer[filled:])
		if filled += n; err != nil && n == 0 {
			return t.stopping.Err() != nil && errors.Is(err, os.ErrDeadlineExceeded) && queries > 0
		}
		served, allowed := t.served.Load(), -1
		if served.MaxQueries > 0 {
			allowed = max(0, served.MaxQueries-queries)
		}
		rest, answered := c.answer(responder, served.Service, buffer[:filled], allowed)
		if queries += answered; answered == allowed || c.isCut.Load() {
			return !c.isCut.Load()
		}
		if len(rest) >= 2 && 2+int(binary.BigEndian.Uint16(rest)) > largeRead {
			c.cut(t.connections.invalid)
			return false
		}
		if filled == smallRead && len(buffer) == smallRead {
			buffer = make([]byte, largeRead)
		}
		// Only a whole query earns more time, so a trickle of bytes cannot hold the connection.
		if filled = copy(buffer, rest); answered > 0 && t.stopping.Err() == nil {
			if _ = c.raw.SetReadDeadline(time.Now().Add(served.Idle)); t.stopping.Err() != nil {
				_ = c.raw.SetReadDeadline(time.Now().Add(lastCall))
			}
		}
	}
}

// answer replies to the whole queries at the start of data, but to no more than allowed if that is not negative.
func (c *connection) answer(responder *replies.Responder, service *replies.Service, data []byte, allowed int) (rest []byte, answered int) {
	pooled := outBuffers.Get().(*[]byte)
	out, now := (*pooled)[:0], clock.Now()
	flush := func() {
		responder.Settle() // The write may take long, and meanwhile only what is owed should be held.
		c.listener.connections.owe(c, len(out))
		c.write(out)
		out, now = out[:0], clock.Now()
	}
	for ; answered != allowed && len(data) >= 2 && !c.isCut.Load(); answered++ {
		end := 2 + int(binary.BigEndian.Uint16(data))
		if end > len(data) {
			break
		}
		start := len(out)
		out = responder.Respond(append(out, 0, 0), service, data[2:end], &c.client, now)
		if binary.BigEndian.PutUint16(out[start:], uint16(len(out)-start-2)); len(out) == start+2 {
			out = out[:start]
		}
		if data = data[end:]; len(out) >= flushBytes || answered%flushReplies == flushReplies-1 {
			flush()
		}
	}
	responder.Rest()
	if responder.Dispatch(); len(out) > 0 {
		flush()
	}
	*pooled = out
	outBuffers.Put(pooled)
	return data, answered
}

// write sends messages that have been counted as owed, and reports whether the client is still there.
func (c *connection) write(messages []byte) bool {
	connections := c.listener.connections
	defer connections.owe(c, -len(messages))
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.raw.SetWriteDeadline(time.Now().Add(c.listener.served.Load().Write))
	_, err := c.stream.Write(messages)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.cut(connections.slow)
	}
	return err == nil
}

func frame(dst, message []byte) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(message))), message...)
}

// Send implements replies.Sink.
func (c *connection) Send(reply []byte, _ *pipeline.Client, _ *task.Turn) {
	if c.isCut.Load() {
		return
	}
	c.listener.connections.owe(c, 2+len(reply))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.late = frame(c.late, reply); !c.sending {
		c.sending = true
		c.writers.Go(c.sendLate)
	}
}

func (c *connection) sendLate() {
	for {
		c.mu.Lock()
		messages := c.late
		c.late, c.sending = nil, messages != nil
		c.mu.Unlock()
		if messages == nil {
			return
		}
		c.write(messages)
	}
}

// streamCost is roughly the memory that a stream holds while it waits for its client.
const streamCost = 192 << 10

// Stream implements replies.Sink.
func (c *connection) Stream(messages iter.Seq[[]byte]) {
	connections := c.listener.connections
	connections.owe(c, streamCost)
	c.writers.Go(func() {
		defer connections.owe(c, -streamCost)
		var framed []byte
		for message := range messages {
			framed = frame(framed[:0], message)
			if connections.owe(c, len(framed)); !c.write(framed) {
				return
			}
		}
	})
}
