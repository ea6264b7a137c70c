package node

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/node/host"
	"github.com/keeldns/keeldns/internal/wire"
)

const (
	// beatEvery lets a lease outlast two lost beats.
	beatEvery = 200 * time.Millisecond
	// trials is how many queries in a row must be answered to win a lease back. Each goes to any of the sockets on the
	// port, so one alone would pass every other time beside a hung agent, or under a flood.
	trials = 16
)

// heartbeat keeps the lease of one address, by asking the agent there.
type heartbeat struct {
	address netip.AddrPort
	// fromKubeProxy says that until now kube-proxy alone has served the address.
	fromKubeProxy bool
	blocked       *atomic.Pointer[host.Blocked]
	renewed       atomic.Int64 // A clock.Instant, or zero.
	// overdue is when a renewal last went unanswered, or zero. Its reply may yet come, and renew the lease unnoticed.
	overdue clock.Instant
}

// renewedWithin reports whether the last beat that was answered is so recent.
func (h *heartbeat) renewedWithin(d time.Duration) bool {
	renewed := clock.Instant(h.renewed.Load())
	return renewed != 0 && clock.Now().Sub(renewed) < d
}

// run beats until ctx ends. It calls nudge after a beat that has failed, or has won the lease.
func (h *heartbeat) run(ctx context.Context, log logging.Logger, nudge func()) {
	var pause time.Duration
	if h.fromKubeProxy {
		// The rules leave a TCP connection with the central replicas only once they have seen a segment of it.
		pause = host.Lease
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	for warned := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		// After a beat that timed out, the timer is always due, and select may pick it again and again.
		if timer.Reset(beatEvery); ctx.Err() != nil || h.blocked.Load() != nil {
			continue
		}
		lapsed := !h.renewedWithin(host.Lease)
		err := h.beat(lapsed)
		if lapsed && err == nil {
			log.Infof("Answering at %s", h.address)
		} else if lapsed && !warned {
			log.Warningf("No answer at %s, so the agent gives way there; does the Corefile bind it? %v", h.address, err)
		}
		if warned = lapsed && err != nil; lapsed || err != nil {
			nudge()
		}
	}
}

func (h *heartbeat) beat(lapsed bool) error {
	for i := 0; lapsed && i < trials; i++ {
		if err := h.ask(0); err != nil {
			return err
		}
	}
	sent := clock.Now()
	if err := h.ask(host.RenewID); err != nil {
		h.overdue = sent
		return err
	}
	h.renewed.Store(int64(sent))
	return nil
}

// ask sends a header without a question. The loop that serves all queries refuses it, whatever the Corefile says and
// however the upstreams are, and it shows in no log or metric.
func (h *heartbeat) ask(id uint16) error {
	from := netip.AddrPortFrom(h.address.Addr(), 0) // The kubelet's firewall drops untracked packets to loopback.
	conn, err := net.DialUDP("udp", net.UDPAddrFromAddrPort(from), net.UDPAddrFromAddrPort(h.address))
	if err != nil {
		return err
	}
	defer conn.Close()
	var message [wire.HeaderSize]byte
	binary.BigEndian.PutUint16(message[:], id)
	_ = conn.SetDeadline(time.Now().Add(beatEvery))
	if _, err = conn.Write(message[:]); err == nil {
		_, err = conn.Read(message[:])
	}
	return err
}
