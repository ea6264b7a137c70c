package wire

import "math/rand/v2"

// Reply is a packed reply that can be written for any query with the same key.
type Reply struct {
	// data is the header, what follows the question, the offsets of the TTLs that count down, and the addresses that
	// take turns. Offsets count from the start of the written message.
	data     []byte
	tailEnd  uint16
	ttlCount uint16
	turns    turns
}

// turns is a run of address records whose TTL and data are drawn afresh for each reply.
type turns struct {
	first uint16 // Offset of the first record's TTL.
	count uint16 // Records in the message. There are more addresses than this if it is truncated.
	step  uint16 // From one record to the next.
	width uint16 // Of a TTL, a length and an address.
}

// CopyTo returns a Reply that shares no memory with r, and uses room if that has the capacity.
func (r Reply) CopyTo(room []byte) Reply {
	r.data = append(room[:0], r.data...)
	return r
}

// Size is the room that a copy needs.
func (r *Reply) Size() int { return len(r.data) }

// Rotates reports whether the order of the records differs from one writing to the next.
func (r *Reply) Rotates() bool { return r.turns.count > 0 }

// AgeingTTLs ranges over the offsets, in the written message, of the TTLs that count down.
func (r *Reply) AgeingTTLs(yield func(offset int) bool) {
	for i := range int(r.ttlCount) {
		if !yield(int(be.Uint16(r.data[int(r.tailEnd)+2*i:]))) {
			return
		}
	}
}

// AppendTo appends the reply to q, with its ID and letter case, and the TTLs that count down lowered by age seconds.
func (r *Reply) AppendTo(dst []byte, q *Query, age uint32) []byte {
	start := len(dst)
	dst = append(dst, r.data[:HeaderSize]...)
	dst = append(dst, q.Question()...)
	dst = append(dst, r.data[HeaderSize:r.tailEnd]...)
	message := dst[start:]
	message[0], message[1] = q.Packet[0], q.Packet[1]

	if r.Rotates() {
		r.turns.draw(message, r.data[int(r.tailEnd)+2*int(r.ttlCount):])
	}
	for offset := range r.AgeingTTLs {
		ttl := be.Uint32(message[offset:])
		be.PutUint32(message[offset:], ttl-min(age, ttl))
	}
	return dst
}

// draw fills the records with consecutive addresses from a random start.
func (t turns) draw(message, addresses []byte) {
	width := int(t.width)
	from, to := rand.IntN(len(addresses)/width)*width, int(t.first)
	for range t.count {
		copy(message[to:to+width], addresses[from:])
		if from, to = from+width, to+int(t.step); from == len(addresses) {
			from = 0
		}
	}
}
