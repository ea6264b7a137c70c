package probe

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// exchange asks on a socket of its own, as C libraries do.
func exchange(server string, question *dns.Msg) (*dns.Msg, error) {
	reply, _, err := (&dns.Client{Timeout: Patience}).Exchange(question, server)
	return reply, err
}

// sharedSocket carries many queries at once from one port, as proxies and some runtimes do.
type sharedSocket struct {
	conn net.Conn

	mu      sync.Mutex
	waiting map[uint16]chan *dns.Msg
}

// share reads replies until the connection is closed.
func share(conn net.Conn) *sharedSocket {
	s := &sharedSocket{conn: conn, waiting: map[uint16]chan *dns.Msg{}}
	go func() {
		for packet := make([]byte, dns.MinMsgSize); ; {
			size, err := conn.Read(packet)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			// After an error, such as a refusal, the query that it was about goes without a reply.
			if reply := new(dns.Msg); err == nil && reply.Unpack(packet[:size]) == nil {
				if asker := s.swap(reply.Id, nil); asker != nil {
					asker <- reply
				}
			}
		}
	}()
	return s
}

// swap says who waits for the reply with an ID, and gives who did before.
func (s *sharedSocket) swap(id uint16, asker chan *dns.Msg) (before chan *dns.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, s.waiting[id] = s.waiting[id], asker
	return before
}

func (s *sharedSocket) exchange(question *dns.Msg) (*dns.Msg, error) {
	packet, err := question.Pack()
	if err != nil {
		return nil, err
	}
	replies := make(chan *dns.Msg, 1)
	s.swap(question.Id, replies)
	if _, err := s.conn.Write(packet); err != nil {
		return nil, err
	}
	select {
	case reply := <-replies:
		return reply, nil
	case <-time.After(Patience):
		return nil, os.ErrDeadlineExceeded
	}
}
