//go:build !linux

package host

import (
	"errors"
	"net/netip"
)

var errNotLinux = errors.New("the address and rules need Linux; elsewhere use -setupinterface=false -setupiptables=false")

// EnsureLink fails: it needs Linux.
func (Layout) EnsureLink() (changed bool, err error) { return false, errNotLinux }

// RemoveLink fails: it needs Linux.
func (Layout) RemoveLink() error { return errNotLinux }

// InstallRules fails: it needs Linux.
func (Layout) InstallRules() error { return errNotLinux }

// RepairRules fails: it needs Linux.
func (Layout) RepairRules([]netip.Addr) (changed bool, err error) { return false, errNotLinux }

// RemoveRules fails: it needs Linux.
func (Layout) RemoveRules() error { return errNotLinux }

// Leased fails: it needs Linux.
func (Layout) Leased() ([]netip.Addr, error) { return nil, errNotLinux }

// HeldByIPVS returns nothing, since only Linux has IPVS.
func (Layout) HeldByIPVS() []netip.Addr { return nil }

// Steered fails: it needs Linux.
func (Layout) Steered() ([]netip.Addr, error) { return nil, errNotLinux }

// OnLink fails: it needs Linux.
func (Layout) OnLink() ([]netip.Addr, error) { return nil, errNotLinux }

// RetireAddress fails: it needs Linux.
func (Layout) RetireAddress(netip.Addr) error { return errNotLinux }

// RetireRules fails: it needs Linux.
func (Layout) RetireRules(netip.Addr) error { return errNotLinux }

// Version stands for the machine's rules at one time.
type Version struct{}

// Next fails: it needs Linux.
func (Version) Next() (Version, error) { return Version{}, errNotLinux }
