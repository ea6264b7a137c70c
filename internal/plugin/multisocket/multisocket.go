// Package multisocket sets the number of UDP sockets that share an address.
package multisocket

import "github.com/keeldns/keeldns/internal/plugin"

const maxSockets = 1024

// Directive returns the multisocket directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "multisocket", Parse: parse} }

// parse leaves the Settings alone without a number, since one socket for each core is the server's default.
func parse(s *plugin.Setup) plugin.Builder {
	if line := s.Line(); line.More() {
		s.Settings.Sockets = line.Int("the number of sockets", 1, maxSockets)
	}
	return nil
}
