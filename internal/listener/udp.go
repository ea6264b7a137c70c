// Package listener takes queries off the network and sends their replies.
package listener

import (
	"context"
	"errors"
	"iter"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/task"
	"github.com/keeldns/keeldns/internal/udp"
)

const (
	// receiveBuffers is shared by the sockets of an address. The kernel doubles it, and it then holds some 10,000
	// queries: 50 ms of a flood, which rides out a pause of the process.
	receiveBuffers   = 4 << 20
	minReceiveBuffer = 256 << 10
	// drainTime bounds how long a stopped socket is read, since a flood would never let it run dry.
	drainTime = 250 * time.Millisecond
	// keptReplies is the largest buffer for a batch's replies that is held on to.
	keptReplies = 64 << 10
)

// UDP serves one address over UDP.
type UDP struct {
	engine   *replies.Engine
	log      logging.Logger
	sockets  []*udp.Socket
	served   atomic.Pointer[udpService]
	stopAt   atomic.Int64
	readers  sync.WaitGroup
	lanes    lanes
	stopping context.Context
	stop     context.CancelFunc
}

type udpService struct {
	*replies.Service
	unsent *metrics.Counter
}

// ListenUDP binds so many sockets to an address, where the zero Addr stands for all. Queries wait there until Serve.
func ListenUDP(address netip.AddrPort, count int, engine *replies.Engine, log logging.Logger) (*UDP, error) {
	sockets, err := udp.Listen(address, count, max(receiveBuffers/count, minReceiveBuffer))
	if err != nil {
		return nil, err
	}
	u := &UDP{engine: engine, log: log, sockets: sockets, lanes: lanes{taken: map[way]bool{}}}
	u.stopping, u.stop = context.WithCancel(context.Background())
	return u, nil
}

// Readers is the number of goroutines that wait in system calls.
func (u *UDP) Readers() int { return len(u.sockets) }

// Port is the port that was bound.
func (u *UDP) Port() uint16 { return u.sockets[0].Port() }

// Serve answers queries with a Service from now on. Replies that cannot be sent are counted in unsent.
func (u *UDP) Serve(service *replies.Service, unsent *metrics.Counter) {
	if u.served.Swap(&udpService{service, unsent}) == nil {
		for _, socket := range u.sockets {
			u.readers.Go(func() { u.read(socket, socket) })
		}
	}
}

// Close answers the queries that have come in, and then closes the sockets.
func (u *UDP) Close() {
	u.stopAt.Store(int64(clock.Now().Add(drainTime)))
	u.stop()
	for _, socket := range u.sockets {
		socket.Stop()
	}
	u.readers.Wait()
	for _, socket := range u.sockets {
		socket.Flush() // The turn that queued the last replies may not have ended yet.
		socket.Close()
	}
}

// read answers what comes to a socket, or to one of its lanes.
func (u *UDP) read(from, socket *udp.Socket) {
	batch, responder := from.NewBatch(), u.engine.NewResponder(&udpSink{u, socket})
	defer responder.Close()
	var (
		out    []byte
		client pipeline.Client
	)
	for {
		datagrams, err := batch.Read()
		now := clock.Now()
		if stopAt := clock.Instant(u.stopAt.Load()); errors.Is(err, net.ErrClosed) || stopAt != 0 && now > stopAt {
			return
		} else if err != nil {
			u.log.Errorf("Reading from UDP port %d: %v", socket.Port(), err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if from == socket && batch.Crowded() {
			u.relieve(socket, datagrams)
		}
		served := u.served.Load()
		for i := range datagrams {
			d, start := &datagrams[i], len(out)
			client.Remote, client.Local = d.Remote, d.Local
			out = responder.Respond(out, served.Service, d.Data, &client, now)
			d.Reply = out[start:]
		}
		if failed := batch.Answer(); failed > 0 {
			served.unsent.Add(0, uint64(failed))
		}
		responder.Settle()
		if out = out[:0]; cap(out) > keptReplies {
			out = nil
		}
	}
}

type udpSink struct {
	listener *UDP
	socket   *udp.Socket
}

func (s *udpSink) Send(reply []byte, to *pipeline.Client, turn *task.Turn) {
	if s.socket.Queue(reply, to.Remote, to.Local); len(reply) > udp.MaxQuery {
		turn = nil // Gathering large replies would save little, and could take megabytes.
	}
	turn.Flush(s)
}

func (s *udpSink) Flush() {
	if failed := s.socket.Flush(); failed > 0 {
		s.listener.served.Load().unsent.Add(0, uint64(failed))
	}
}

func (*udpSink) Stream(iter.Seq[[]byte]) { panic("a reply of many messages needs a connection") }
