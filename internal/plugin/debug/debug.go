// Package debug turns on debug lines and stack traces in the log.
package debug

import "github.com/keeldns/keeldns/internal/plugin"

// Directive returns the debug directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "debug", Repeats: true, Parse: parse}
}

func parse(s *plugin.Setup) plugin.Builder {
	s.Settings.Debug, s.Settings.Stacktrace = true, true
	return nil
}
