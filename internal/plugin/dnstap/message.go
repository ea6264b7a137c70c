package dnstap

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/keeldns/keeldns/internal/pipeline"
)

// The messages are encoded by hand, since generated code allocates for each field, and costs memory at every start.
// The numbers are those of dnstap.proto.

// Fields of Dnstap.
const (
	fieldIdentity = 1
	fieldVersion  = 2
	fieldExtra    = 3
	fieldMessage  = 14
	fieldContent  = 15

	contentMessage = 1
)

// Fields of Message.
const (
	fieldKind            = 1
	fieldFamily          = 2
	fieldProtocol        = 3
	fieldQueryAddress    = 4
	fieldResponseAddress = 5
	fieldQueryPort       = 6
	fieldResponsePort    = 7
	fieldQuerySeconds    = 8
	fieldQueryNanos      = 9
	fieldQueryPacket     = 10
	fieldResponseSeconds = 12
	fieldResponseNanos   = 13
	fieldResponsePacket  = 14

	familyIPv4, familyIPv6   = 1, 2
	protocolUDP, protocolTCP = 1, 2
)

// kind is a type of Message. That of a response is one more than that of its query.
type kind uint64

const (
	clientQuery    kind = 5
	forwarderQuery kind = 7
)

// message is a query or a response. Zero fields are left out.
type message struct {
	kind            kind
	transport       pipeline.Transport
	asker, upstream netip.AddrPort
	asked, answered time.Time
	packet          []byte
}

// appendFrame appends a data frame of Frame Streams that holds m.
func appendFrame(dst []byte, identity, version string, extra []byte, m *message) []byte {
	frame := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	dst = appendBytes(appendBytes(appendBytes(dst, fieldIdentity, identity), fieldVersion, version), fieldExtra, extra)
	dst = protowire.AppendTag(appendNumber(dst, fieldContent, contentMessage), fieldMessage, protowire.BytesType)
	start := len(dst)
	dst = m.append(dst)
	var length [binary.MaxVarintLen64]byte
	dst = slices.Insert(dst, start, protowire.AppendVarint(length[:0], uint64(len(dst)-start))...)
	binary.BigEndian.PutUint32(dst[frame:], uint32(len(dst)-frame-4))
	return dst
}

func (m *message) append(dst []byte) []byte {
	family, protocol := uint64(familyIPv4), uint64(protocolUDP)
	if cmp.Or(m.upstream, m.asker).Addr().Is6() {
		family = familyIPv6
	}
	if m.transport != pipeline.UDP {
		protocol = protocolTCP
	}
	dst = appendNumber(appendNumber(appendNumber(dst, fieldKind, uint64(m.kind)), fieldFamily, family), fieldProtocol, protocol)
	dst = appendSocket(dst, fieldQueryAddress, fieldQueryPort, m.asker)
	dst = appendSocket(dst, fieldResponseAddress, fieldResponsePort, m.upstream)
	dst = appendTime(dst, fieldQuerySeconds, fieldQueryNanos, m.asked)
	if m.answered.IsZero() {
		return appendBytes(dst, fieldQueryPacket, m.packet)
	}
	return appendBytes(appendTime(dst, fieldResponseSeconds, fieldResponseNanos, m.answered), fieldResponsePacket, m.packet)
}

func appendSocket(dst []byte, addressField, portField protowire.Number, socket netip.AddrPort) []byte {
	if !socket.IsValid() {
		return dst
	}
	address := socket.Addr().As16()
	return appendNumber(appendBytes(dst, addressField, address[16-socket.Addr().BitLen()/8:]), portField, uint64(socket.Port()))
}

func appendTime(dst []byte, secondsField, nanosField protowire.Number, t time.Time) []byte {
	dst = protowire.AppendTag(appendNumber(dst, secondsField, uint64(t.Unix())), nanosField, protowire.Fixed32Type)
	return protowire.AppendFixed32(dst, uint32(t.Nanosecond()))
}

func appendNumber(dst []byte, field protowire.Number, n uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), n)
}

func appendBytes[T string | []byte](dst []byte, field protowire.Number, value T) []byte {
	if len(value) == 0 {
		return dst
	}
	return append(protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.BytesType), uint64(len(value))), value...)
}
