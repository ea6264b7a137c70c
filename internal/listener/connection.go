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
	"os"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fair"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/task"
	"github.com/keeldns/keeldns/internal/tcp"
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
	socket   *tcp.Conn
	stream   net.Conn // The same, or TLS over it.
	client   pipeline.Client
	place    fair.Place[connection]
	// expectsLate is false while each query has had its reply at once, so that nothing is left to wait for.
	expectsLate bool
	streams     sync.WaitGroup
	streaming   sync.Mutex // Streams take turns, so that each message has the whole write timeout.

	// These are guarded by the lock of Connections.
	owed       int
	behind     *list.Element
	writtenOff bool

	mu       sync.Mutex
	late     []byte // Replies that had to wait, gathered until the end of a turn.
	draining bool   // drainLate is running.
}

func newConnection(t *TCP, socket *tcp.Conn) *connection {
	c := &connection{listener: t, socket: socket, stream: socket}
	c.client = pipeline.Client{Remote: socket.Remote, Local: socket.Local, Transport: pipeline.TCP}
	socket.Backlog = func(change int) { t.connections.owe(c, change) }
	if config := t.served.Load().TLS; config != nil {
		c.stream, c.client.Transport = tls.Server(socket, config), pipeline.TLS
	}
	return c
}

// cut ends the connection at once. It does not block.
func (c *connection) cut(reason *metrics.Counter) {
	if c.socket.Abort() {
		reason.Inc()
	}
}

func (c *connection) serve() {
	t := c.listener
	c.allow(t.served.Load().Read)
	stop := context.AfterFunc(t.stopping, func() { c.allow(lastCall) })
	responder := t.engine.NewResponder(c)
	unread := c.read(responder)
	stop()
	if c.expectsLate {
		c.socket.Await(func() {
			responder.Close()
			c.streams.Wait()
			c.Flush() // The turn that gathered the last replies may not have ended yet.
			c.drain()
		})
	} else {
		responder.Close()
	}
	if unread {
		// Closing with queries unread would reset the connection, and the client might lose its last replies.
		_ = c.socket.CloseWrite()
		c.allow(time.Second)
		_, _ = io.Copy(io.Discard, c.socket)
	}
	_ = c.stream.Close()
	t.connections.gate.Leave(&c.place)
}

// allow gives the client so long from now to send more.
func (c *connection) allow(patience time.Duration) {
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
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
		rest, answered := c.answer(responder, buffer[:filled], allowed)
		if queries += answered; answered == allowed || c.socket.Aborted() {
			return !c.socket.Aborted()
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
			if c.allow(served.Idle); t.stopping.Err() != nil {
				c.allow(lastCall)
			}
		}
	}
}

// answer replies to the whole queries at the start of data, but to no more than allowed if that is not negative.
func (c *connection) answer(responder *replies.Responder, data []byte, allowed int) (rest []byte, answered int) {
	pooled := outBuffers.Get().(*[]byte)
	out, now := (*pooled)[:0], clock.Now()
	flush := func() {
		if len(out) > 0 {
			_, _ = c.stream.Write(out) // The next read finds out if the client has gone.
		}
		if responder.Settle(); c.socket.Behind() {
			out, *pooled = nil, nil // The wait may be long, and meanwhile only what is owed should be held.
			c.socket.Await(c.drain)
		}
		out, now = out[:0], clock.Now()
	}
	for ; answered != allowed && len(data) >= 2 && !c.socket.Aborted(); answered++ {
		end := 2 + int(binary.BigEndian.Uint16(data))
		if end > len(data) {
			break
		}
		start, service := len(out), c.listener.served.Load().Service // A reload may have ended the last during a flush.
		out = responder.Respond(append(out, 0, 0), service, data[2:end], &c.client, now)
		if binary.BigEndian.PutUint16(out[start:], uint16(len(out)-start-2)); len(out) == start+2 {
			out, c.expectsLate = out[:start], true
		}
		if data = data[end:]; len(out) >= flushBytes || answered%flushReplies == flushReplies-1 {
			flush()
		}
	}
	responder.Rest()
	flush()
	*pooled = out
	outBuffers.Put(pooled)
	return data, answered
}

// drain blocks until the kernel has all that was written, or the client has been cut for not reading it.
func (c *connection) drain() {
	if !c.socket.Drain(c.listener.served.Load().Write) {
		c.cut(c.listener.connections.slow)
	}
}

func frame(dst, message []byte) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(message))), message...)
}

// Send implements replies.Sink.
func (c *connection) Send(reply []byte, _ *pipeline.Client, turn *task.Turn) {
	if c.socket.Aborted() {
		return
	}
	c.mu.Lock()
	if c.late = frame(c.late, reply); len(c.late) >= flushBytes {
		turn = nil // What is gathered is not yet counted as owed.
	}
	c.mu.Unlock()
	turn.Flush(c)
}

// Flush implements task.Flusher.
func (c *connection) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.late) == 0 {
		return
	}
	_, _ = c.stream.Write(c.late) // The reader finds out if the client has gone.
	if c.late = nil; c.socket.Behind() && !c.draining {
		c.draining = true
		go c.drainLate()
	}
}

// drainLate holds late replies to the write timeout, which the reader cannot do while it waits for a query.
func (c *connection) drainLate() {
	for again := true; again; {
		c.drain()
		c.mu.Lock()
		again = c.socket.Behind() && !c.socket.Aborted()
		c.draining = again
		c.mu.Unlock()
	}
}

// streamCost is roughly the memory that a stream holds while it waits for its client.
const streamCost = 192 << 10

// Stream implements replies.Sink.
func (c *connection) Stream(messages iter.Seq[[]byte]) {
	connections := c.listener.connections
	connections.owe(c, streamCost)
	c.streams.Go(func() {
		defer connections.owe(c, -streamCost)
		var framed []byte
		for message := range messages {
			framed = frame(framed[:0], message)
			c.streaming.Lock()
			_, err := c.stream.Write(framed)
			c.drain()
			if c.streaming.Unlock(); err != nil || c.socket.Aborted() {
				return
			}
		}
	})
}
