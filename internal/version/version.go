// Package version says what was built.
package version

import "runtime/debug"

// Number is the version of keeldns.
const Number = "0.1.0"

// Revision is the commit that the program was built from, or "unknown".
func Revision() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value[:min(len(setting.Value), 9)]
			}
		}
	}
	return "unknown"
}
