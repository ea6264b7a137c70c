//go:build linux

package kernel

import (
	"encoding/binary"
	"net/netip"
)

// Offsets in a UDP header, and of the query's ID that follows it.
const (
	udpSource      = 0
	udpDestination = 2
	udpLength      = 4
	udpChecksum    = 6
	udpHeader      = 8
	queryID        = udpHeader
)

// key is a packet from its destination address on, with zeros for the source port, the checksum and the query's ID,
// and padded to whole words.
type key []byte

func appendKey(k key, to netip.AddrPort, query []byte) key {
	if address := to.Addr().As16(); to.Addr().Is4() {
		k = append(k, address[12:]...)
	} else {
		k = append(k, address[:]...)
	}
	k = binary.BigEndian.AppendUint16(append(k, 0, 0), to.Port())
	k = binary.BigEndian.AppendUint16(k, uint16(udpHeader+len(query)))
	k = append(append(k, 0, 0, 0, 0), query[2:]...)
	return append(k, make([]byte, padded(len(k))-len(k))...)
}

// splitKey takes apart the key at the start of data.
func splitKey(data []byte, addressSize int) (to netip.AddrPort, query, rest []byte) {
	address, _ := netip.AddrFromSlice(data[:addressSize])
	udp := data[addressSize:]
	length := int(binary.BigEndian.Uint16(udp[udpLength:]))
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(udp[udpDestination:])), udp[udpHeader:length], data[padded(addressSize+length):]
}

// hasher has a secret factor for every four bytes of a key, so that a client cannot aim at a bucket.
// The program's hashKey must agree with it.
type hasher [maxKey / 4]uint64

// hash has a key's tag in its top bits, and chooses the bucket with its lower half.
type hash uint64

const hashMixer = 0x2545F4914F6CDD1D

func newHasher(random func() uint64) *hasher {
	h := new(hasher)
	for i := range h {
		h[i] = random()
	}
	return h
}

func (h *hasher) sum(k key) hash {
	var sum uint64
	for i := range len(k) / 4 {
		sum += h[i] * uint64(binary.NativeEndian.Uint32(k[4*i:]))
	}
	return hash((sum ^ sum>>32) * hashMixer)
}

func (h hash) tag() uint64 { return uint64(h) >> tagShift }

func (h hash) among(count int) int { return int(uint64(uint32(h)) * uint64(count) >> 32) }
