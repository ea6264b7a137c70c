package dnstap

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	framestream "github.com/farsightsec/golang-framestream"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/plugin"
)

const (
	// patience bounds each wait for a collector, and farewell all of them together once the outlet is to end.
	patience = 4 * time.Second
	farewell = time.Second
	// pause lets messages gather between writes.
	pause = time.Millisecond
	// chunk is the most that a collector must take within patience.
	chunk = 256 << 10

	firstRetry, lastRetry = 50 * time.Millisecond, 5 * time.Second
	reportEvery           = 10 * time.Second
	// maxCollectors bounds the connections to a listener, each of which has a queue.
	maxCollectors = 16
)

// outlet gets frames to the collectors at one endpoint.
type outlet struct {
	endpoint
	tls     *tls.Config
	log     logging.Logger
	dropped *metrics.Counter

	changing sync.Mutex
	queues   atomic.Pointer[[]*queue] // One for each collector.
}

func newOutlet(env *plugin.Env, e endpoint, security *tls.Config) *outlet {
	dropped := env.Metrics.Counters("keeldns_dnstap_dropped_total", "Messages that a dnstap collector did not get.", "socket")
	o := &outlet{endpoint: e, tls: security, log: env.Log, dropped: dropped.With(e.address)}
	o.queues.Store(new([]*queue))
	if !e.listen {
		o.attach() // This queue outlasts connections, so a collector that restarts misses little.
	}
	return o
}

func (o *outlet) attach() *queue {
	o.changing.Lock()
	defer o.changing.Unlock()
	q := newQueue(o.queue, o.dropped)
	o.queues.Store(new(append(slices.Clone(*o.queues.Load()), q)))
	return q
}

func (o *outlet) detach(q *queue) {
	o.changing.Lock()
	defer o.changing.Unlock()
	o.queues.Store(new(slices.DeleteFunc(slices.Clone(*o.queues.Load()), func(other *queue) bool { return other == q })))
	q.discard()
}

// run tries the endpoint again and again until ctx ends. It logs only the first of a run of failures.
func (o *outlet) run(ctx context.Context) {
	var reporter sync.WaitGroup
	defer reporter.Wait()
	reporter.Go(func() { o.reportDrops(ctx) })
	try := o.dial
	if o.listen {
		try = o.accept
	}
	for wait, told := firstRetry, false; ; wait = min(2*wait, lastRetry) {
		began := time.Now()
		err := try(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > 2*lastRetry {
			wait, told = firstRetry, false
		}
		if !told {
			o.log.Errorf("%s: %v; trying again", o.address, err)
			told = true
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

func (o *outlet) reportDrops(ctx context.Context) {
	for ticks, told := time.Tick(reportEvery), o.dropped.Value(); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		if dropped := o.dropped.Value(); dropped > told {
			o.log.Warningf("Dropped dnstap messages: %d, for %s", dropped-told, o.address)
			told = dropped
		}
	}
}

func (o *outlet) dial(ctx context.Context) error {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, o.network, o.address)
	if err != nil {
		return err
	}
	return o.feed(ctx, conn)
}

func (o *outlet) accept(ctx context.Context) error {
	o.removeStaleSocket()
	listener, err := net.Listen(o.network, o.address)
	if err != nil {
		return err
	}
	var collectors sync.WaitGroup
	defer collectors.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer listener.Close()
	context.AfterFunc(ctx, func() { listener.Close() })
	places := make(chan struct{}, maxCollectors)
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		select {
		case places <- struct{}{}:
			collectors.Go(func() {
				if err := o.feed(ctx, conn); err != nil {
					o.log.Debugf("Lost the collector %s: %v", conn.RemoteAddr(), err)
				}
				<-places
			})
		default:
			conn.Close()
		}
	}
}

// removeStaleSocket clears away the socket of a process that was killed.
func (o *outlet) removeStaleSocket() {
	if info, err := os.Lstat(o.address); o.network != "unix" || err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if conn, err := net.DialTimeout(o.network, o.address, patience); err == nil {
		conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		os.Remove(o.address)
	}
}

// feed writes to one collector until that fails or ctx ends.
func (o *outlet) feed(ctx context.Context, raw net.Conn) error {
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, func() { raw.Close() }) })()
	if socket, ok := raw.(interface{ SetWriteBuffer(int) error }); ok {
		_ = socket.SetWriteBuffer(o.writeBuffer) // The system's own size will do.
	}
	conn := raw
	if o.tls != nil && o.listen {
		conn = tls.Server(raw, o.tls)
	} else if o.tls != nil {
		conn = tls.Client(raw, o.tls)
	}
	_ = conn.SetDeadline(time.Now().Add(patience)) // For the TLS handshake, which reads within the first write.
	stream, err := framestream.NewWriter(conn, &framestream.WriterOptions{
		ContentTypes: [][]byte{[]byte("protobuf:dnstap.Dnstap")}, Bidirectional: true, Timeout: patience,
	})
	if err != nil {
		return err
	}
	var q *queue
	if o.listen {
		q = o.attach()
		defer o.detach(q)
	} else {
		q = (*o.queues.Load())[0]
	}
	if err := drain(ctx, q, conn); err != nil {
		return err
	}
	return stream.Close()
}

// drain writes what comes into a queue, until that fails or ctx ends.
func drain(ctx context.Context, q *queue, conn net.Conn) error {
	var frames []byte
	for {
		var count int
		ended := ctx.Err() != nil
		frames, count = q.take(frames)
		for part := range slices.Chunk(frames, chunk) {
			_ = conn.SetWriteDeadline(time.Now().Add(patience))
			if _, err := conn.Write(part); err != nil {
				q.dropped.Add(0, uint64(count))
				return err
			}
		}
		if ended {
			return nil
		}
		select {
		case <-q.filled:
			time.Sleep(pause)
		case <-ctx.Done():
		}
	}
}
