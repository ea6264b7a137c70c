//go:build linux

package load

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/internal/client"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

// clients is how many connections a closed-loop load has open at a time.
const clients = 8

// sideBySide runs the clients, each until the deadline, and adds up what they saw.
func (l Load) sideBySide(run func(o *Outcome, deadline time.Time)) Outcome {
	results, deadline := make(chan Outcome), time.Now().Add(l.Duration)
	for range clients {
		go func() {
			var o Outcome
			run(&o, deadline)
			results <- o
		}()
	}
	total := Outcome{Elapsed: l.Duration}
	for range clients {
		total = total.Plus(<-results)
	}
	return total
}

// secured gives dial, with TLS on top if the load has that.
func (l Load) secured(dial client.DialFunc) client.DialFunc {
	if l.TLS == nil {
		return dial
	}
	return func(route client.Route, timeout time.Duration) (net.Conn, error) {
		route.Port = 853
		conn, err := dial(route, timeout)
		if err != nil {
			return nil, err
		}
		return tls.Client(conn, l.TLS), nil
	}
}

// Dialing has eight clients ask one query after another, each on a connection of its own.
func (l Load) Dialing() Outcome {
	dial := l.secured(sandbox.DialWithin)
	return l.sideBySide(func(o *Outcome, deadline time.Time) {
		sandbox.Pod.Do(func() {
			for ; time.Now().Before(deadline); o.Sent++ {
				q, sentAt := l.Next(o.Sent), time.Now()
				if reply, err := client.Exchange(dial, l.tcpRoute(o.Sent), q.wire, patience); err == nil {
					o.count(q.answeredBy(reply), time.Since(sentAt))
				}
			}
		})
	})
}

// Pipelined keeps a window of queries in flight on each of eight connections, as node caches do.
// Queries cut off by a closed connection are not counted, since a server may close one at any time.
func (l Load) Pipelined() Outcome {
	return l.sideBySide(func(o *Outcome, deadline time.Time) {
		for time.Now().Before(deadline) {
			l.converse(o, deadline)
		}
		o.Sent = o.Right + o.Wrong
	})
}

func (l Load) converse(o *Outcome, deadline time.Time) {
	conn, err := l.secured(sandbox.Dial)(client.Route{Network: "tcp", Port: 53}, patience)
	if err != nil {
		return
	}
	defer conn.Close()
	must.Do(conn.SetDeadline(deadline))
	asked, buffer := make([]Question, l.Window), make([]byte, l.Window*(2+dns.MaxMsgSize))
	for queries := []byte(nil); ; queries = queries[:0] {
		for id := range asked {
			asked[id] = l.Next(o.Right + id)
			queries = asked[id].appendFramed(queries, id)
		}
		if _, err := conn.Write(queries); err != nil {
			return
		}
		for open, from, to := len(asked), 0, 0; open > 0; {
			if to-from < 2 || to-from < 2+int(binary.BigEndian.Uint16(buffer[from:])) {
				n, err := conn.Read(buffer[to:])
				if to += n; err != nil {
					return
				}
				continue
			}
			reply := buffer[from+2:][:binary.BigEndian.Uint16(buffer[from:])]
			from, open = from+2+len(reply), open-1
			if len(reply) >= headerSize && asked[int(reply[1])%len(asked)].answeredBy(reply) {
				o.Right++
			} else {
				o.Wrong++
			}
		}
	}
}

func (l Load) tcpRoute(i int) client.Route {
	hosts := l.hosts()
	return client.Route{Network: "tcp", From: sandbox.PodIP(hosts[i%len(hosts)]).String(), Port: 53}
}

// Redialing sends each query on a connection of its own, at the load's rate, as a stub resolver does after truncation.
func (l Load) Redialing() (o Outcome) {
	var (
		mu     sync.Mutex
		asking sync.WaitGroup
		sent   int
	)
	began, ticker := time.Now(), time.NewTicker(time.Second/time.Duration(l.Rate))
	defer ticker.Stop()
	for ; l.goesOn(time.Since(began), sent); sent++ {
		q, route := l.Next(sent), l.tcpRoute(sent)
		asking.Go(func() {
			sentAt := time.Now()
			if reply, err := client.Exchange(sandbox.Dial, route, q.wire, patience); err == nil {
				mu.Lock()
				defer mu.Unlock()
				o.count(q.answeredBy(reply), time.Since(sentAt))
			}
		})
		<-ticker.C
	}
	elapsed := time.Since(began)
	asking.Wait()
	o.Sent, o.Elapsed = sent, elapsed
	slices.Sort(o.latencies)
	return o
}

// NeverReading opens connections that each send a window of queries four times a second and read nothing.
// It returns once the server has closed them all or the time is up, with the sorted lifetimes of the closed ones.
func (l Load) NeverReading(connections int) (lifetimes []time.Duration) {
	var queries []byte
	for id := range l.Window {
		queries = l.Next(id).appendFramed(queries, id)
	}
	var (
		mu      sync.Mutex
		writing sync.WaitGroup
	)
	deadline := time.Now().Add(l.Duration)
	for i := range connections {
		writing.Go(func() {
			if opened := time.Now(); writeUntilClosed(l.tcpRoute(i), queries, deadline) {
				mu.Lock()
				defer mu.Unlock()
				lifetimes = append(lifetimes, time.Since(opened))
			}
		})
		time.Sleep(time.Millisecond) // A burst of threads in the lab would show as the server's delay.
	}
	writing.Wait()
	slices.Sort(lifetimes)
	return lifetimes
}

func writeUntilClosed(route client.Route, queries []byte, deadline time.Time) (closed bool) {
	conn, err := sandbox.Dial(route, patience)
	if err != nil {
		return true
	}
	defer conn.Close()
	// Small buffers fill soon, and keep a thousand connections from pinning much of the kernel's memory.
	tcp := conn.(*net.TCPConn)
	must.Do(errors.Join(tcp.SetReadBuffer(4<<10), tcp.SetWriteBuffer(4<<10), tcp.SetLinger(0), tcp.SetDeadline(deadline)))
	for ; ; time.Sleep(250 * time.Millisecond) {
		if _, err := conn.Write(queries); err != nil {
			return !errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
}
