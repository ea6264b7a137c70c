// Package root sets the folder that a server block's relative file names start from.
package root

import "github.com/keeldns/keeldns/internal/plugin"

// Directive returns the root directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "root", Repeats: true, Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	for i, line := range s.Lines {
		s.Settings.Root = line.Word("the folder")
		if i > 0 {
			line.Warnf("overrides the one at %s", s.Lines[i-1].Pos).Hint("keep one of the two")
		}
	}
	return nil
}
