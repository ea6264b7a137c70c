package upstream

import "net/netip"

// Status is how a server of a Group stands.
type Status struct {
	Address netip.AddrPort
	// Trouble is why it is not asked, or nil.
	Trouble error
}

// Statuses lists the servers.
func (g *Group) Statuses() []Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	statuses := make([]Status, len(g.servers))
	for i, s := range g.servers {
		switch statuses[i].Address = s.Address; {
		case s.loop.found:
			statuses[i].Trouble = errLoop
		case s.health.down:
			statuses[i].Trouble = errDown
		}
	}
	return statuses
}
