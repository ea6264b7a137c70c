package node

import (
	"fmt"
	"time"

	"github.com/keeldns/keeldns/internal/node/host"
)

// CleanUp removes all that agents have left on the machine. It refuses while one is answering, which would put it back.
func CleanUp(options *Options) error {
	layout := host.Layout{Link: options.Link, Addresses: options.Addresses}
	for giveUp := time.Now().Add(2 * host.Lease); options.OwnsRules; time.Sleep(beatEvery) {
		leased, err := layout.Leased()
		if err != nil {
			return withAdvice(err)
		} else if len(leased) == 0 {
			break
		} else if time.Now().After(giveUp) {
			return fmt.Errorf("an agent is answering at %s; stop it first", leased[0])
		}
	}
	if options.OwnsRules {
		var err error
		if layout.Retiring, err = layout.Steered(); err != nil { // For a link that stays, such as lo.
			return withAdvice(err)
		}
	}
	return remove(options, layout)
}
