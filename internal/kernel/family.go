//go:build linux

package kernel

import (
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// Offsets in an Ethernet frame.
const (
	macSize        = 6
	macDestination = 0
	macSource      = 6
	etherType      = 12
	ipHeader       = 14
)

const hopLimit = 64

// family is what differs between IPv4 and IPv6. Offsets count from the start of the frame.
type family struct {
	etherType        uint16
	protocol, source int
	addressSize      int
	// checkHeader passes a query whose IP header is not plain and sound. R0 holds the frame's size.
	checkHeader func(steps)
	// writeHeader fills in all of the reply's IP header but the addresses. R0 holds the UDP length, and must stay.
	writeHeader func(steps)
}

// In both families the addresses end the IP header.
func (f family) destination() int { return f.source + f.addressSize }
func (f family) udp() int         { return f.destination() + f.addressSize }
func (f family) payload() int     { return f.udp() + udpHeader }

func ipv4() family {
	const (
		length, id, fragment, ttl  = ipHeader + 2, ipHeader + 4, ipHeader + 6, ipHeader + 8
		protocol, checksum, source = ipHeader + 9, ipHeader + 10, ipHeader + 12
		size, withoutOptions       = 20, 0x45
		dontFragment               = 0x4000
		loopback, multicast        = 127, 224
	)
	check := func(s steps) {
		s.emit(load(asm.R1, rScratch, s.in(ipHeader), asm.Byte), asm.JNE.Imm(asm.R1, withoutOptions, pass))
		s.emit(load(asm.R1, rScratch, s.in(fragment), asm.Half), asm.JSet.Imm(asm.R1, inNetworkOrder(^uint16(dontFragment)), pass))
		s.checkLength(length, ipHeader)
		s.emit(load(asm.R1, rScratch, s.in(source), asm.Byte),
			asm.JEq.Imm(asm.R1, 0, pass), asm.JEq.Imm(asm.R1, loopback, pass), asm.JGE.Imm(asm.R1, multicast, pass))
		s.emit(asm.Mov.Imm(asm.R2, 0))
		s.addUp(asm.R2, s.in(ipHeader), size)
		s.fold(asm.R2)
		s.emit(asm.JNE.Imm(asm.R2, 0xFFFF, pass))
	}
	write := func(s steps) {
		s.setField(ipHeader, withoutOptions<<8)
		s.emit(asm.Mov.Reg(asm.R1, asm.R0), asm.Add.Imm(asm.R1, size), swapOrder(asm.R1, asm.Half), save(rScratch, s.out(length), asm.R1, asm.Half))
		s.setField(id, 0) // A packet that cannot be fragmented needs none (RFC 6864).
		s.setField(fragment, dontFragment)
		s.setField(ttl, hopLimit<<8|unix.IPPROTO_UDP)
		s.setField(checksum, 0)
		s.emit(asm.Mov.Imm(asm.R2, 0))
		s.addUp(asm.R2, s.out(ipHeader), size)
		s.fold(asm.R2)
		s.emit(asm.Xor.Imm(asm.R2, 0xFFFF), save(rScratch, s.out(checksum), asm.R2, asm.Half))
	}
	return family{unix.ETH_P_IP, protocol, source, 4, check, write}
}

func ipv6() family {
	const (
		length, nextHeader, source = ipHeader + 4, ipHeader + 6, ipHeader + 8
		size, version              = 40, 6
		reserved, multicast        = 0x00, 0xFF // The first holds the unspecified, loopback and mapped addresses.
	)
	check := func(s steps) {
		s.emit(load(asm.R1, rScratch, s.in(ipHeader), asm.Byte), asm.RSh.Imm(asm.R1, 4), asm.JNE.Imm(asm.R1, version, pass))
		s.checkLength(length, ipHeader+size)
		s.emit(load(asm.R1, rScratch, s.in(source), asm.Byte), asm.JEq.Imm(asm.R1, reserved, pass), asm.JEq.Imm(asm.R1, multicast, pass))
		// Only IPv4 may go without a UDP checksum.
		s.emit(load(asm.R1, rScratch, s.in(s.udp()+udpChecksum), asm.Half), asm.JEq.Imm(asm.R1, 0, pass))
	}
	write := func(s steps) {
		s.setField(ipHeader, version<<12)
		s.setField(ipHeader+2, 0)
		s.emit(asm.Mov.Reg(asm.R1, asm.R0), swapOrder(asm.R1, asm.Half), save(rScratch, s.out(length), asm.R1, asm.Half))
		s.setField(nextHeader, unix.IPPROTO_UDP<<8|hopLimit)
	}
	return family{unix.ETH_P_IPV6, nextHeader, source, 16, check, write}
}
