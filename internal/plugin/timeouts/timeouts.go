// Package timeouts bounds the life of TCP and TLS connections.
package timeouts

import (
	"strconv"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/plugin"
)

const shortest, longest = time.Second, 24 * time.Hour

// Directive returns the timeouts directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "timeouts", Repeats: true, Parse: parse}
}

func parse(s *plugin.Setup) plugin.Builder {
	for _, line := range s.Lines {
		if len(line.Block) == 0 {
			line.Errorf("sets nothing").Hint("give it a block with read, write, idle or maxtcpqueries")
		}
		line.Options(corefile.Options{
			"read":  func(option *corefile.Args) { s.Settings.ReadTimeout = timeout(option) },
			"write": func(option *corefile.Args) { s.Settings.WriteTimeout = timeout(option) },
			"idle":  func(option *corefile.Args) { s.Settings.IdleTimeout = timeout(option) },
			"maxtcpqueries": func(option *corefile.Args) {
				if s.Settings.MaxTCPQueries = 0; !option.Accept("-1") {
					s.Settings.MaxTCPQueries = option.Int("the limit, unless it is -1,", 1, corefile.NoMax)
				}
			},
		})
	}
	return nil
}

// timeout reads a duration, or a bare number of seconds.
func timeout(option *corefile.Args) time.Duration {
	if _, err := strconv.Atoi(option.Peek()); err == nil {
		return time.Duration(option.Int("the number of seconds", 1, int(longest.Seconds()))) * time.Second
	}
	d := option.Duration("the timeout", shortest)
	if d > longest {
		option.Errorf("the timeout must be 24h or less, not %s", option.Args[0])
	}
	return d
}
