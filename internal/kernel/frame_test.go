//go:build linux && e2e

package kernel

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

var be = binary.BigEndian

// checksumming is how a datagram's UDP checksum is filled in.
type checksumming int

const (
	complete checksumming = iota
	offloaded
	absent
)

// datagram is a plain UDP packet in an Ethernet frame. Its code shares nothing with the program's.
type datagram struct {
	fromMAC, toMAC [6]byte
	from, to       netip.AddrPort
	checksum       checksumming
	payload        []byte
}

func onesSum(parts ...[]byte) uint16 {
	sum := 0
	for i, b := range slices.Concat(parts...) {
		sum += int(b) << (8 * (1 - i%2))
	}
	return uint16((sum-1)%0xFFFF + 1)
}

func (d datagram) pseudoHeader() []byte {
	return be.AppendUint16(slices.Concat(d.from.Addr().AsSlice(), d.to.Addr().AsSlice(), []byte{0, unix.IPPROTO_UDP}), uint16(8+len(d.payload)))
}

func (d datagram) frame() []byte {
	udp := be.AppendUint16(be.AppendUint16(be.AppendUint16(nil, d.from.Port()), d.to.Port()), uint16(8+len(d.payload)))
	udp = append(append(udp, 0, 0), d.payload...)
	switch sum := onesSum(d.pseudoHeader(), udp); {
	case d.checksum == offloaded:
		be.PutUint16(udp[6:], onesSum(d.pseudoHeader()))
	case d.checksum == complete && sum == 0xFFFF:
		be.PutUint16(udp[6:], sum)
	case d.checksum == complete:
		be.PutUint16(udp[6:], ^sum)
	}
	addresses := slices.Concat(d.from.Addr().AsSlice(), d.to.Addr().AsSlice())
	if d.to.Addr().Is6() {
		return slices.Concat(d.toMAC[:], d.fromMAC[:], be.AppendUint16([]byte{0x86, 0xDD, 0x60, 0, 0, 0}, uint16(len(udp))), []byte{17, 64}, addresses, udp)
	}
	ip := slices.Concat(be.AppendUint16([]byte{0x45, 0}, uint16(20+len(udp))), []byte{0, 0, 0x40, 0, 64, 17, 0, 0}, addresses)
	be.PutUint16(ip[10:], ^onesSum(ip))
	return slices.Concat(d.toMAC[:], d.fromMAC[:], []byte{8, 0}, ip, udp)
}

// receive reports whether a frame is plain and sound, and from someone who can be answered.
func receive(frame []byte) (d datagram, ok bool) {
	if len(frame) < 14+20+8 || frame[0]&1 != 0 || frame[6]&1 != 0 {
		return d, false
	}
	var addresses, udp []byte
	switch kind, ip := be.Uint16(frame[12:]), frame[14:]; {
	case kind == 0x0800 && ip[0] == 0x45 && int(be.Uint16(ip[2:])) == len(ip) && be.Uint16(ip[6:])&0xBFFF == 0 && ip[9] == 17 && onesSum(ip[:20]) == 0xFFFF:
		addresses, udp = ip[12:20], ip[20:]
	case kind == 0x86DD && len(ip) >= 48 && ip[0]>>4 == 6 && int(be.Uint16(ip[4:])) == len(ip)-40 && ip[6] == 17:
		addresses, udp = ip[8:40], ip[40:]
	default:
		return d, false
	}
	from, _ := netip.AddrFromSlice(addresses[:len(addresses)/2])
	to, _ := netip.AddrFromSlice(addresses[len(addresses)/2:])
	d = datagram{[6]byte(frame[6:]), [6]byte(frame), netip.AddrPortFrom(from, be.Uint16(udp)), netip.AddrPortFrom(to, be.Uint16(udp[2:])), complete, udp[8:]}
	switch field := be.Uint16(udp[6:]); {
	case field == 0:
		d.checksum, ok = absent, to.Is4()
	case field == onesSum(d.pseudoHeader()):
		d.checksum, ok = offloaded, true
	default:
		ok = onesSum(d.pseudoHeader(), udp) == 0xFFFF
	}
	answerable := (from.IsGlobalUnicast() || from.IsLinkLocalUnicast()) && from != to && d.from.Port() != 0
	return d, ok && answerable && int(be.Uint16(udp[4:])) == len(udp)
}

// answeredWith is the datagram that carries a reply to d.
func (d datagram) answeredWith(reply []byte) datagram {
	if d.checksum == absent {
		d.checksum = complete
	}
	return datagram{d.toMAC, d.fromMAC, d.to, d.from, d.checksum, reply}
}
