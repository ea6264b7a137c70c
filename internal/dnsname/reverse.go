package dnsname

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// The roots of the reverse trees.
const (
	Reverse4 = "in-addr.arpa."
	Reverse6 = "ip6.arpa."
)

// IsReverse reports whether name lies in a reverse tree.
func IsReverse(name string) bool { return Under(name, Reverse4) || Under(name, Reverse6) }

// ParseReverse returns the network that a reverse name stands for. It is a single address where the name is complete.
func ParseReverse(name string) (network netip.Prefix, ok bool) {
	var (
		bytes           [16]byte
		root, base, per = Reverse4, 10, 8
		size            = 32
	)
	if Under(name, Reverse6) {
		root, base, per, size = Reverse6, 16, 4, 128
	} else if !Under(name, Reverse4) {
		return network, false
	}
	bits := 0
	for rest := Relative(name, root); rest != ""; bits += per {
		front, label := CutLast(rest)
		digit, err := strconv.ParseUint(label, base, per)
		if err != nil || bits == size || len(label) > 1 && label[0] == '0' {
			return network, false
		}
		bytes[bits/8] |= byte(digit << (8 - per - bits%8))
		rest = front
	}
	address, _ := netip.AddrFromSlice(bytes[:size/8])
	return netip.PrefixFrom(address, bits), true
}

// reverseZones covers a network with zones. One that ends inside a label needs a zone for each value of that label.
func reverseZones(network netip.Prefix) (zones Zones) {
	root, base, per := Reverse4, 10, 8
	if network.Addr().Is6() {
		root, base, per = Reverse6, 16, 4
	}
	if network.Bits() == 0 {
		return Zones{root}
	}
	bytes := network.Masked().Addr().AsSlice()
	digits := make([]int64, (network.Bits()+per-1)/per)
	for i := range digits {
		digits[i] = int64(bytes[i*per/8]>>(8-per-i*per%8)) & (1<<per - 1)
	}
	for range 1 << (len(digits)*per - network.Bits()) {
		var zone strings.Builder
		for _, digit := range slices.Backward(digits) {
			zone.WriteString(strconv.FormatInt(digit, base) + ".")
		}
		zones = append(zones, zone.String()+root)
		digits[len(digits)-1]++
	}
	return zones
}
