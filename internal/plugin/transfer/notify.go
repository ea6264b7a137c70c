package transfer

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/plugin"
)

// A secondary that misses all tries still finds the change when its refresh timer runs out.
const (
	notifyTries   = 3
	notifyTimeout = 2 * time.Second
)

// versioned is a stage whose zones change a version at a time.
type versioned interface {
	// Watch returns the origins of its zones, and has changed called for each new version from then on.
	Watch(changed func(origin string)) []string
}

// startNotifying tells the secondaries of each zone once it is served, and of each later version.
func startNotifying(env *plugin.Env, all rules) {
	notifiers := map[*rule][]*notifier{}
	for _, r := range all {
		for _, to := range r.secondaries {
			n := &notifier{from: r.source, to: to, log: env.Log, due: map[string]bool{}, wake: make(chan struct{}, 1)}
			notifiers[r] = append(notifiers[r], n)
			env.WhenServing(n.run)
		}
	}
	changed := func(origin string) {
		for _, n := range notifiers[all.match(origin)] {
			n.add(origin)
		}
	}
	for _, source := range plugin.Find[versioned](env) {
		for _, origin := range source.Watch(changed) {
			changed(origin)
		}
	}
}

// notifier sends to one secondary, so that a dead one holds up no other.
type notifier struct {
	from netip.Addr
	to   netip.AddrPort
	log  logging.Logger
	wake chan struct{}

	mu  sync.Mutex
	due map[string]bool
}

func (n *notifier) add(origin string) {
	n.mu.Lock()
	n.due[origin] = true
	n.mu.Unlock()
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

func (n *notifier) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-n.wake:
		}
		n.mu.Lock()
		due := n.due
		n.due = map[string]bool{}
		n.mu.Unlock()
		for origin := range due {
			if err := n.notify(ctx, origin); ctx.Err() != nil {
				return
			} else if err != nil {
				n.log.Warningf("%s did not accept the NOTIFY for zone %s: %v", n.to, origin, err)
			}
		}
	}
}

func (n *notifier) notify(ctx context.Context, origin string) error {
	conn, err := net.DialUDP("udp", &net.UDPAddr{IP: n.from.AsSlice(), Zone: n.from.Zone()}, net.UDPAddrFromAddrPort(n.to))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	client, message := dns.Client{Timeout: notifyTimeout}, new(dns.Msg).SetNotify(origin)
	for range notifyTries {
		var reply *dns.Msg
		if reply, _, err = client.ExchangeWithConn(message, &dns.Conn{Conn: conn}); err == nil {
			if reply.Rcode == dns.RcodeSuccess {
				return nil
			}
			err = fmt.Errorf("it answered %s", dns.RcodeToString[reply.Rcode])
		}
	}
	return err
}
