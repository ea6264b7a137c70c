package traffic

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/wire"
)

const (
	// MaxRows bounds the Rows of a Frame.
	MaxRows = 1024
	ways    = 8
)

// A key is these fields, and then the name in wire format and lower case.
const (
	keyClient = 0
	keyType   = 16
	keyRcode  = 18
	keyStream = 19
	keyTier   = 20
	keyName   = 21
	maxKey    = keyName + 255

	noReply = 0xFF
)

func tiers() []Tier { return []Tier{Kernel, ReplyTable, Pipeline} }

func appendKey(key []byte, e *pipeline.Exchange, tier Tier) []byte {
	client, rcode, stream := e.Client.Remote.Addr().As16(), noReply, byte(0)
	if len(e.Reply) > 0 {
		rcode = wire.Rcode(e.Reply)
	}
	if e.Client.Transport != pipeline.UDP {
		stream = 1
	}
	key = binary.BigEndian.AppendUint16(append(key, client[:]...), e.Request.Type)
	question := e.Request.Question()
	key = append(append(key, byte(rcode), stream, byte(slices.Index(tiers(), tier))), question[:len(question)-4]...)
	for i, c := range key[keyName:] {
		if 'A' <= c && c <= 'Z' { // No label is so long that its length could pass for a letter.
			key[keyName+i] += 'a' - 'A'
		}
	}
	return key
}

// sketch is unbiased Space-Saving (Ting, 2018) within each bucket. A newcomer to a full bucket adds its weight to the
// lightest cell, and takes that over with a chance that is its share of the sum. So the total stays exact, heavy keys
// keep their cells, and a flood of names that never repeat is still charged to its client.
type sketch struct {
	seed    maphash.Seed
	buckets [MaxRows / ways][ways]cell
}

type cell struct {
	count, hash uint64
	size        uint16
	key         [maxKey]byte
}

func (s *sketch) add(key []byte, weight uint64) {
	hash := maphash.Bytes(s.seed, key)
	bucket := &s.buckets[hash%uint64(len(s.buckets))]
	lightest := &bucket[0]
	for i := range bucket {
		c := &bucket[i]
		if c.hash == hash && bytes.Equal(c.key[:c.size], key) {
			c.count += weight
			return
		}
		if c.count < lightest.count {
			lightest = c
		}
	}
	if lightest.count += weight; rand.Uint64N(lightest.count) < weight {
		lightest.hash, lightest.size = hash, uint16(copy(lightest.key[:], key))
	}
}

// drain empties the sketch.
func (s *sketch) drain() (rows []Row) {
	for i := range MaxRows {
		if c := &s.buckets[i/ways][i%ways]; c.count > 0 {
			rows = append(rows, c.row())
			c.count, c.size = 0, 0
		}
	}
	return rows
}

func (c *cell) row() Row {
	name, _, _ := dns.UnpackDomainName(c.key[:c.size], keyName) // The query was checked on arrival.
	row := Row{
		Client: netip.AddrFrom16([16]byte(c.key[keyClient:])).Unmap(), Stream: c.key[keyStream] == 1,
		Name: name, Type: binary.BigEndian.Uint16(c.key[keyType:]),
		Rcode: wire.RcodeName(int(c.key[keyRcode])), Tier: tiers()[c.key[keyTier]], Count: c.count,
	}
	if c.key[keyRcode] == noReply {
		row.Rcode = Dropped
	}
	return row
}
