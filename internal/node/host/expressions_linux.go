package host

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// family is what differs between the rules for IPv4 and for IPv6.
type family struct {
	nftables.TableFamily
	address             nftables.SetDatatype
	source, destination field
}

func families() []family {
	const network = expr.PayloadBaseNetworkHeader
	return []family{
		{nftables.TableFamilyIPv4, nftables.TypeIPAddr, field{network, 12, 4}, field{network, 16, 4}},
		{nftables.TableFamilyIPv6, nftables.TypeIP6Addr, field{network, 8, 16}, field{network, 24, 16}},
	}
}

func (f family) is4() bool { return f.TableFamily == nftables.TableFamilyIPv4 }

// match is for a table of both families.
func (f family) match() phrase {
	return phrase{&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: register}, equals([]byte{byte(f.TableFamily)})}
}

// among returns the addresses of the family.
func (f family) among(addresses []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addresses), func(address netip.Addr) bool { return address.Is4() != f.is4() })
}

// phrase is a part of a rule: a match, or something to do.
type phrase = []expr.Any

// field is a place in a packet.
type field struct {
	header       expr.PayloadBase
	offset, size uint32
}

func sourcePort() field      { return field{expr.PayloadBaseTransportHeader, 0, 2} }
func destinationPort() field { return field{expr.PayloadBaseTransportHeader, 2, 2} }
func datagramSize() field    { return field{expr.PayloadBaseTransportHeader, 4, 2} }
func messageID() field       { return field{expr.PayloadBaseTransportHeader, 8, 2} } // Over UDP.

const register = unix.NFT_REG_1

func (f field) loadInto(register uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: f.header, Offset: f.offset, Len: f.size}
}

func (f field) load() phrase { return phrase{f.loadInto(register)} }

func equals(value []byte) expr.Any {
	return &expr.Cmp{Op: expr.CmpOpEq, Register: register, Data: value}
}

func number(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }

func (f field) is(n uint16) phrase { return append(f.load(), equals(number(n))) }

func (f field) isAddress(address netip.Addr) phrase {
	return append(f.load(), equals(address.AsSlice()))
}

func (f field) isNot(address netip.Addr) phrase {
	return append(f.load(), &expr.Cmp{Op: expr.CmpOpNeq, Register: register, Data: address.AsSlice()})
}

// set overwrites the field, and mends the checksum of TCP or UDP.
func (f field) set(value []byte) phrase {
	write := &expr.Payload{
		OperationType: expr.PayloadWrite, SourceRegister: register, Base: f.header, Offset: f.offset, Len: f.size,
		CsumFlags: unix.NFT_PAYLOAD_L4CSUM_PSEUDOHDR,
	}
	if f.header == expr.PayloadBaseNetworkHeader && f.size == 4 { // IPv4's header has a checksum of its own.
		write.CsumType, write.CsumOffset = expr.CsumTypeInet, 10
	}
	return phrase{&expr.Immediate{Register: register, Data: value}, write}
}

// connection loads the source address, the source port and the destination address as one key.
func (f family) connection() phrase {
	port := unix.NFT_REG32_00 + f.source.size/4
	return append(f.source.load(), sourcePort().loadInto(port), f.destination.loadInto(port+1))
}

type protocol struct {
	name   string
	number byte
}

func tcp() protocol         { return protocol{"tcp", unix.IPPROTO_TCP} }
func udp() protocol         { return protocol{"udp", unix.IPPROTO_UDP} }
func protocols() []protocol { return []protocol{udp(), tcp()} }

func (p protocol) match() phrase {
	return phrase{&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: register}, equals([]byte{p.number})}
}

// opensConnection matches the TCP segments that have SYN set, or else those that do not.
func opensConnection(opens bool) phrase {
	const flagsOffset, syn = 13, 2
	want := []byte{0}
	if opens {
		want[0] = syn
	}
	return append(tcp().match(),
		field{expr.PayloadBaseTransportHeader, flagsOffset, 1}.loadInto(register),
		&expr.Bitwise{SourceRegister: register, DestRegister: register, Len: 1, Mask: []byte{syn}, Xor: []byte{0}},
		equals(want))
}

func fromLoopbackLink() phrase {
	const index = 1 // In every network namespace.
	return phrase{&expr.Meta{Key: expr.MetaKeyIIF, Register: register}, equals(binary.NativeEndian.AppendUint32(nil, index))}
}

func in(key phrase, set string) phrase {
	return append(key, &expr.Lookup{SourceRegister: register, SetName: set})
}

// renew adds a key to a set, or starts its time there anew.
func renew(key phrase, set string) phrase { return renewFor(0, key, set) }

// renewFor is renew with another time than the set's own, unless that is zero.
func renewFor(d time.Duration, key phrase, set string) phrase {
	return append(key, &expr.Dynset{SrcRegKey: register, SetName: set, Operation: unix.NFT_DYNSET_OP_UPDATE, Timeout: d})
}

func forget(key phrase, set string) phrase {
	const opDelete = 2 // NFT_DYNSET_OP_DELETE, which package unix lacks.
	return append(key, &expr.Dynset{SrcRegKey: register, SetName: set, Operation: opDelete})
}

func untrack() phrase          { return phrase{&expr.Notrack{}} }
func accept() phrase           { return phrase{&expr.Verdict{Kind: expr.VerdictAccept}} }
func goTo(chain string) phrase { return phrase{&expr.Verdict{Kind: expr.VerdictGoto, Chain: chain}} }
