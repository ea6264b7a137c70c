//go:build !linux

package capability

// Raise does nothing, since only Linux has capabilities.
func Raise() error { return nil }
