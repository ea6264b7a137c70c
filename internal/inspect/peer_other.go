//go:build !linux

package inspect

import "net/netip"

// admit lets every local user in: only Linux tells who owns the other end of a TCP connection.
func admit(_, _ netip.AddrPort, _ bool) error { return nil }
