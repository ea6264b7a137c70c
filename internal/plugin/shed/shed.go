// Package shed exports what the UDP listeners drop. They never queue replies, which is all that CoreDNS's shed is for.
package shed

import "github.com/keeldns/keeldns/internal/plugin"

// Directive returns the shed directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "shed", Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	s.Settings.CountShed = true
	return nil
}
