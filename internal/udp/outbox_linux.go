//go:build !portable

package udp

import (
	"net/netip"
	"sync"
)

// outbox holds datagrams that are to be sent together. It takes no memory while it is empty.
type outbox struct {
	mu     sync.Mutex
	queued *parcels
}

type parcels struct {
	bytes     []byte
	list      []parcel
	headers   [batchSize]mmsghdr
	envelopes [batchSize]envelope
}

type parcel struct {
	end           int // In bytes.
	remote, local netip.AddrPort
}

var spareParcels = sync.Pool{New: func() any { return new(parcels) }}

// add queues a copy of data. The addresses are zero where the socket decides.
func (o *outbox) add(data []byte, remote, local netip.AddrPort) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queued == nil {
		o.queued = spareParcels.Get().(*parcels)
	}
	p := o.queued
	p.bytes = append(p.bytes, data...)
	p.list = append(p.list, parcel{len(p.bytes), remote, local})
}

// flush gives what is queued to send, a batch at a time.
func (o *outbox) flush(send func([]mmsghdr)) {
	o.mu.Lock()
	p := o.queued
	o.queued = nil
	o.mu.Unlock()
	if p == nil {
		return
	}
	start := 0
	for i, parcel := range p.list {
		slot, controlSize := i%batchSize, 0
		e, h := &p.envelopes[slot], &p.headers[slot]
		if parcel.local.IsValid() {
			controlSize = e.control.set(parcel.local.Addr())
		}
		if e.attach(h, p.bytes[start:parcel.end], controlSize); parcel.remote.IsValid() {
			e.peer.set(parcel.remote)
		} else {
			h.Name, h.Namelen = nil, 0
		}
		if start = parcel.end; slot == batchSize-1 || i == len(p.list)-1 {
			send(p.headers[:slot+1])
		}
	}
	if p.bytes, p.list = p.bytes[:0], p.list[:0]; cap(p.bytes) <= 2*batchSize*MaxQuery {
		spareParcels.Put(p)
	}
}
