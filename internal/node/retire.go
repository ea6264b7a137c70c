package node

import (
	"net/netip"
	"slices"
)

// inherit notes what a predecessor has put on the machine. An address that appears later is a successor's.
func (a *Agent) inherit() (err error) {
	var steered, onLink []netip.Addr
	if a.options.OwnsRules {
		steered, err = a.layout.Steered()
	}
	if a.options.OwnsLink && err == nil {
		onLink, err = a.layout.OnLink()
	}
	for _, address := range slices.Concat(steered, onLink) {
		if !slices.Contains(a.layout.Addresses, address) && !slices.Contains(a.layout.Retiring, address) {
			a.layout.Retiring = append(a.layout.Retiring, address)
		}
	}
	a.succeeds = len(steered) > 0
	for _, h := range a.heartbeats {
		address := h.address.Addr()
		h.fromKubeProxy = !slices.Contains(steered, address) && address != a.layout.Own(address.Is4())
	}
	return err
}

// retire takes the addresses that are no longer in -localip off the machine, once the predecessor has left them.
func (a *Agent) retire() {
	for _, address := range slices.Clone(a.layout.Retiring) {
		if !a.layout.Abandoned(address) {
			continue
		}
		var err error
		if a.options.OwnsLink {
			err = a.layout.RetireAddress(address)
		}
		if a.options.OwnsRules && err == nil {
			err = a.layout.RetireRules(address)
		}
		if a.problems.report(linkCheckProblem, withAdvice(err)); err == nil {
			a.layout.Retiring = slices.DeleteFunc(a.layout.Retiring, func(other netip.Addr) bool { return other == address })
			a.lastChecked = 0
			a.log.Infof("Took %s off the machine, since it is no longer in -localip", address)
		}
	}
}
