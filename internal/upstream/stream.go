package upstream

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/quiet"
	"github.com/keeldns/keeldns/internal/task"
)

const (
	dialTimeout = 10 * time.Second
	// maxUnsent bounds the queries queued for a server that does not read.
	maxUnsent = 256 << 10
)

// stream is a TCP or TLS connection with pipelined queries. Those that come while it writes go out together.
type stream struct {
	cancel context.CancelFunc
	nudge  chan struct{}

	mu     sync.Mutex
	unsent []byte
	local  netip.AddrPort
}

func dialStream(l *link, secure *tls.Config) *stream {
	ctx, cancel := context.WithCancel(context.Background())
	s := &stream{cancel: cancel, nudge: make(chan struct{}, 1)}
	go func() { l.lost(s.run(ctx, l, secure)) }()
	return s
}

func dialer(source netip.Addr) *net.Dialer {
	d := &net.Dialer{Timeout: dialTimeout}
	if source.IsValid() {
		d.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0))
	}
	return d
}

func (s *stream) run(ctx context.Context, l *link, secure *tls.Config) error {
	raw, err := dialer(l.server.group.config.Source).DialContext(ctx, "tcp", l.server.label)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = raw.Close() })
	s.mu.Lock()
	s.local = raw.LocalAddr().(*net.TCPAddr).AddrPort()
	s.mu.Unlock()
	conn := quiet.Conn(raw)
	if secure != nil {
		conn = tls.Client(conn, secure)
	}
	go s.write(ctx, conn)

	var turn task.Turn
	defer turn.End()
	reader := bufio.NewReader(turnEnder{conn, &turn})
	for message := make([]byte, 2, 512); ; l.received(message, &turn) {
		if _, err := io.ReadFull(reader, message[:2]); err != nil {
			return err
		}
		size := int(binary.BigEndian.Uint16(message[:2]))
		message = slices.Grow(message[:0], size)[:size]
		if _, err := io.ReadFull(reader, message); err != nil {
			return err
		}
	}
}

// turnEnder ends a turn whenever all that was read has been dealt with.
type turnEnder struct {
	io.Reader
	turn *task.Turn
}

func (r turnEnder) Read(p []byte) (int, error) {
	r.turn.End()
	return r.Reader.Read(p)
}

// write leaves it to the reader to report a failure, after the replies that came before it.
func (s *stream) write(ctx context.Context, conn net.Conn) {
	var batch []byte
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.nudge:
		}
		s.mu.Lock()
		batch, s.unsent = s.unsent, batch[:0]
		s.mu.Unlock()
		if _, err := conn.Write(batch); err != nil {
			return
		}
	}
}

// Queue drops what a server does not read. Those calls time out, which retires the link.
func (s *stream) Queue(query []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unsent) <= maxUnsent {
		s.unsent = append(binary.BigEndian.AppendUint16(s.unsent, uint16(len(query))), query...)
	}
}

func (s *stream) Flush() {
	select {
	case s.nudge <- struct{}{}:
	default:
	}
}

func (s *stream) Local() netip.AddrPort {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.local
}

func (s *stream) Close() { s.cancel() }
