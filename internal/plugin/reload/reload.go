// Package reload has the server follow changes to its Corefile.
package reload

import (
	"math/rand/v2"
	"time"

	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the reload directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "reload", Repeats: true, Parse: parse}
}

func parse(s *plugin.Setup) plugin.Builder {
	for _, line := range s.Lines {
		interval, jitter := 30*time.Second, 15*time.Second
		if line.More() {
			interval = line.Duration("the interval", 2*time.Second)
		}
		if line.More() {
			if jitter = line.Duration("the jitter", 0); 0 < jitter && jitter < time.Second {
				line.Errorf("the jitter must be 0, or 1s or more")
			}
		}
		// The jitter keeps replicas from all taking up a change in the same moment.
		if jitter = min(jitter, interval/2); jitter > 0 {
			interval += rand.N(jitter) - jitter/2
		}
		s.Settings.ReloadEvery = interval
	}
	return nil
}
