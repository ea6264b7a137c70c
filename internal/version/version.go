// Package version says what was built.
package version

import "runtime/debug"

// Number is the version of keeldns. The chart's versions are the same.
const Number = "0.3.0"

// Revision is the commit that the program was built from, with "-dirty" if there were changes on top, or "unknown".
func Revision() string {
	revision, dirty := "unknown", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch {
			case setting.Key == "vcs.revision":
				revision = setting.Value[:min(len(setting.Value), 9)]
			case setting.Key == "vcs.modified" && setting.Value == "true":
				dirty = "-dirty"
			}
		}
	}
	return revision + dirty
}
