package forward_test

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

// fate is what becomes of a replica.
type fate int32

const (
	alive    fate = iota
	closes        // It ends its connections, and new ones too.
	vanishes      // It says nothing more.
)

// service sends each connection to the next of its replicas, whatever has become of that one.
type service struct {
	address  string
	replicas [3]struct{ fate, answered atomic.Int32 }
}

func startService(t *testing.T, before func(query *dns.Msg, connection int)) *service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	s := &service{address: listener.Addr().String()}
	go func() {
		for n := 0; ; n++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(&dns.Conn{Conn: conn}, n, before)
		}
	}()
	return s
}

func (s *service) serve(conn *dns.Conn, n int, before func(*dns.Msg, int)) {
	defer conn.Close()
	replica := &s.replicas[n%len(s.replicas)]
	for {
		query, err := conn.ReadMsg()
		if err != nil || fate(replica.fate.Load()) == closes {
			return
		}
		if before(query, n); fate(replica.fate.Load()) == alive {
			replica.answered.Add(1)
			_ = conn.WriteMsg(says("192.0.2.1")(query, "tcp")) // The asker may have gone.
		}
	}
}

// The timeout is so long that a query which waited for it would fail the test.
const toService = "forward . %s {\nforce_tcp\nread_timeout 1h\n}"

func askMany(s *plugintest.Server, count int) {
	for n := range count {
		name := fmt.Sprint("n", n, ".test")
		s.Expect("A "+name, answer(name, "192.0.2.1"))
	}
}

func TestQueriesAreSpreadOverReplicas(t *testing.T) {
	up := startService(t, func(*dns.Msg, int) {})
	askMany(serve(t, toService, up.address), 100)
	for i := range up.replicas {
		if answered := up.replicas[i].answered.Load(); answered < 20 {
			t.Errorf("replica %d has answered %d queries", i, answered)
		}
	}
}

func TestTheLossOfReplicasCostsNoQuery(t *testing.T) {
	for name, fates := range map[string][]fate{
		"one closes": {closes}, "two close": {closes, closes}, "one vanishes": {vanishes}, "one of each": {vanishes, closes},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			up := startService(t, func(*dns.Msg, int) {})
			s := serve(t, toService, up.address)
			askMany(s, 40)
			for i, f := range fates {
				up.replicas[i].fate.Store(int32(f))
			}
			askMany(s, 40)
		})
	}
}

func TestASlowReplyCountsAfterItsQueryWasSentAgain(t *testing.T) {
	again := make(chan struct{}, 16)
	up := startService(t, func(query *dns.Msg, connection int) {
		if connection == 0 {
			<-again
			return
		}
		if query.Question[0].Name == "slow.test." {
			again <- struct{}{}
		}
		<-t.Context().Done()
	})
	if got, want := serve(t, toService, up.address).Ask("A slow.test").String(), answer("slow.test", "192.0.2.1"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
