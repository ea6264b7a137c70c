//go:build linux

package kernel

import (
	"time"
	"unsafe"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/wire"
)

// steps writes the program for one family.
type steps struct {
	*program
	family
}

// answer is the program. Any step but the last may pass the packet on, and none but the last changes it.
func (s steps) answer() {
	s.passOtherTraffic()
	s.passUnusualFrames()
	s.readFrame()
	s.checkHeaders()
	s.checkUDPChecksum()
	s.turnAround()

	s.hashKey()
	s.findRecord()
	s.compareKey()
	s.checkDeadlines()
	s.checkVersions()
	s.copyReply()
	s.ageTTLs()
	s.checkRecordStayed()

	s.checkMTU()
	s.finishHeaders()
	s.writeUDPChecksum()
	s.sampleHit()
	s.send()
}

// in and out give the place in the scratch memory of an offset in the query's frame, and in the reply's.
func (s steps) in(offset int) int  { return scratchKey - s.destination() + offset }
func (s steps) out(offset int) int { return scratchReply - s.payload() + offset }

// setField writes two constant bytes of the reply's frame.
func (s steps) setField(offset int, value uint16) {
	s.emit(set(rScratch, s.out(offset), inNetworkOrder(value), asm.Half))
}

// sizeFrom loads the size of the query's frame from an offset on.
func (s steps) sizeFrom(dst asm.Register, offset int) {
	s.emit(load(dst, rPacket, skbLength, asm.Word), asm.Sub.Imm(dst, int32(offset)))
}

// passOtherTraffic is all that most packets ever pay for: it makes no call.
func (s steps) passOtherTraffic() {
	s.emit(load(asm.R1, rPacket, skbLength, asm.Word))
	s.checkFrameSize(asm.R1)
	s.emit(asm.LoadAbs(int32(s.protocol), asm.Byte), asm.JNE.Imm(asm.R0, unix.IPPROTO_UDP, pass))
	s.emit(asm.LoadAbs(int32(s.udp()+udpDestination), asm.Half))
	s.locate(asm.R1, s.tableMap, int(unsafe.Offsetof(control{}.ports)), asm.R0, 0xFFFF)
	s.emit(load(asm.R1, asm.R1, 0, asm.Byte), asm.JEq.Imm(asm.R1, 0, pass))
}

func (s steps) checkFrameSize(size asm.Register) {
	s.emit(asm.JLT.Imm(size, int32(s.payload()+wire.HeaderSize), pass), asm.JGT.Imm(size, int32(s.payload()+maxQuery), pass))
}

// passUnusualFrames lets by those with a VLAN tag, several datagrams in one, or a broadcast or multicast address.
func (s steps) passUnusualFrames() {
	s.emit(load(asm.R1, rPacket, skbVLANPresent, asm.Word), asm.JNE.Imm(asm.R1, 0, pass))
	s.emit(load(asm.R1, rPacket, skbGSOSize, asm.Word), asm.JNE.Imm(asm.R1, 0, pass))
	// To a port of a bridge, a frame for the bridge itself is for another host.
	forUs := s.newLabel()
	s.emit(load(asm.R1, rPacket, skbPacketType, asm.Word),
		asm.JEq.Imm(asm.R1, unix.PACKET_HOST, forUs), asm.JNE.Imm(asm.R1, unix.PACKET_OTHERHOST, pass))
	s.mark(forUs)
}

// readFrame sets rScratch, and copies the frame there with zeros after it.
func (s steps) readFrame() {
	s.emit(set(asm.RFP, -4, 0, asm.Word), asm.LoadMapPtr(asm.R1, s.scratchMap), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, -4),
		asm.FnMapLookupElem.Call(), asm.JEq.Imm(asm.R0, 0, pass), asm.Mov.Reg(rScratch, asm.R0))
	for offset := 0; offset <= maxKey; offset += word {
		s.emit(set(rScratch, scratchKey+offset, 0, asm.DWord))
	}
	s.emit(asm.Mov.Reg(asm.R1, rPacket), asm.Mov.Imm(asm.R2, 0), load(asm.R4, rPacket, skbLength, asm.Word))
	s.pointAt(asm.R3, s.in(0))
	s.checkFrameSize(asm.R4) // Again, for the verifier.
	s.emit(asm.FnSkbLoadBytes.Call(), asm.JNE.Imm(asm.R0, 0, pass))
}

// checkHeaders passes what the stack would drop or treat specially, and what cannot be answered.
func (s steps) checkHeaders() {
	const group = 1
	s.emit(load(asm.R1, rScratch, s.in(macSource), asm.Byte), asm.JSet.Imm(asm.R1, group, pass))
	s.emit(load(asm.R0, rPacket, skbLength, asm.Word))
	s.checkHeader(s)
	s.checkLength(s.udp()+udpLength, s.udp())
	s.emit(load(asm.R1, rScratch, s.in(s.udp()+udpSource), asm.Half), asm.JEq.Imm(asm.R1, 0, pass))

	differ := s.newLabel() // A packet from our own address is forged.
	for i := 0; i < s.addressSize; i += 4 {
		s.emit(load(asm.R1, rScratch, s.in(s.source+i), asm.Word), load(asm.R2, rScratch, s.in(s.destination()+i), asm.Word),
			asm.JNE.Reg(asm.R1, asm.R2, differ))
	}
	s.emit(asm.Ja.Label(pass))
	s.mark(differ)
}

// checkLength passes unless a field counts exactly the bytes from an offset to the frame's size, which is in R0.
func (s steps) checkLength(field, from int) {
	s.emit(load(asm.R1, rScratch, s.in(field), asm.Half), swapOrder(asm.R1, asm.Half), asm.Add.Imm(asm.R1, int32(from)),
		asm.JNE.Reg(asm.R1, asm.R0, pass))
}

// checkUDPChecksum passes a damaged query, and notes whether its checksum is offloaded. Such a packet has only the sum
// of its pseudo-header, and a mark that tells some device on its way to add the rest. The reply inherits the mark.
func (s steps) checkUDPChecksum() {
	const field, pseudo, whole = asm.R2, asm.R3, asm.R4
	sound, onlyPseudo := s.newLabel(), s.newLabel()
	s.emit(set(rScratch, scratchOffloaded, 0, asm.DWord), asm.Mov.Imm(pseudo, inNetworkOrder(unix.IPPROTO_UDP)))
	s.addUp(pseudo, s.in(s.source), 2*s.addressSize)
	s.emit(save(rScratch, scratchPseudoSum, pseudo, asm.DWord))
	s.emit(load(field, rScratch, s.in(s.udp()+udpChecksum), asm.Half), asm.JEq.Imm(field, 0, sound))

	s.emit(load(asm.R1, rScratch, s.in(s.udp()+udpLength), asm.Half), asm.Add.Reg(pseudo, asm.R1), asm.Mov.Reg(whole, pseudo))
	s.sizeFrom(asm.R0, s.udp())
	s.eachWord(asm.R0, udpHeader+maxQuery, func(offset int) { s.addUp(whole, s.in(s.udp())+offset, word) })
	s.fold(pseudo)
	s.fold(whole)
	s.emit(asm.JEq.Reg(field, pseudo, onlyPseudo), asm.JEq.Imm(whole, 0xFFFF, sound), asm.Ja.Label(pass))

	s.mark(onlyPseudo)
	s.emit(asm.JEq.Imm(whole, 0xFFFF, pass)) // By chance it could be either.
	// A hypervisor may instead vouch for such a packet, and then nothing will complete the reply's checksum.
	s.emit(asm.Mov.Reg(asm.R1, rPacket), asm.Mov.Imm(asm.R2, unix.BPF_CSUM_LEVEL_QUERY), asm.FnCsumLevel.Call(), asm.JSGE.Imm(asm.R0, 0, sound))
	s.emit(set(rScratch, scratchOffloaded, 1, asm.DWord))
	s.mark(sound)
}

// turnAround addresses the reply and gives it the query's ID. What then remains of the query is its key.
func (s steps) turnAround() {
	swap := func(a, b, size int) {
		s.move(s.out(a), s.in(b), size)
		s.move(s.out(b), s.in(a), size)
	}
	swap(macSource, macDestination, macSize)
	swap(s.source, s.destination(), s.addressSize)
	swap(s.udp()+udpSource, s.udp()+udpDestination, 2)
	s.setField(etherType, s.etherType)
	s.move(s.out(s.udp()+queryID), s.in(s.udp()+queryID), 2)
	for _, field := range []int{udpSource, udpChecksum, queryID} {
		s.emit(set(rScratch, s.in(s.udp()+field), 0, asm.Half))
	}
}

// hashKey leaves in R0 what hasher.sum gives.
func (s steps) hashKey() {
	s.emit(asm.Mov.Imm(asm.R0, 0))
	s.sizeFrom(asm.R3, s.destination())
	s.eachWord(asm.R3, maxKey, func(offset int) {
		for _, at := range []int{offset, offset + 4} {
			s.emit(load(asm.R1, rScratch, scratchKey+at, asm.Word), asm.LoadImm(asm.R2, int64(s.hasher[at/4]), asm.DWord),
				asm.Mul.Reg(asm.R1, asm.R2), asm.Add.Reg(asm.R0, asm.R1))
		}
	})
	s.emit(asm.Mov.Reg(asm.R1, asm.R0), asm.RSh.Imm(asm.R1, 32), asm.Xor.Reg(asm.R0, asm.R1),
		asm.LoadImm(asm.R1, hashMixer, asm.DWord), asm.Mul.Reg(asm.R0, asm.R1))
}

// findRecord looks for the tag of the hash in R0 in its bucket, and sets rRecord.
func (s steps) findRecord() {
	const tag, cell, bucket, value = asm.R0, asm.R2, asm.R3, asm.R4
	s.emit(asm.Mov.Reg32(cell, asm.R0), asm.Mul.Imm(cell, int32(s.layout.buckets)), asm.RSh.Imm(cell, 32), asm.Mul.Imm(cell, ways))
	s.emit(asm.RSh.Imm(tag, tagShift), asm.Mov.Reg(asm.R1, cell), asm.Mul.Imm(asm.R1, word))
	s.locate(bucket, s.tableMap, s.layout.cells, asm.R1, (s.layout.buckets-1)*ways*word)
	found := s.newLabel()
	for way := range ways {
		s.emit(load(value, bucket, way*word, asm.DWord), asm.Mov.Reg(asm.R1, value), asm.RSh.Imm(asm.R1, tagShift),
			asm.JEq.Reg(asm.R1, tag, found), asm.Add.Imm(cell, 1))
	}
	s.emit(asm.Ja.Label(pass))
	s.mark(found)
	s.emit(asm.JEq.Imm(value, 0, pass), save(rScratch, scratchCell, cell, asm.DWord), save(rScratch, scratchCellValue, value, asm.DWord))
	s.recordOffset(asm.R1)
	s.locate(rRecord, s.tableMap, s.layout.ring, asm.R1, s.layout.ringSize)
}

func (s steps) recordOffset(dst asm.Register) {
	s.emit(load(dst, rScratch, scratchCellValue, asm.DWord), asm.And.Imm(dst, placeMask), asm.Mul.Imm(dst, word))
}

// locateCell points R2 at the found cell's element in an array of the table.
func (s steps) locateCell(array, elementSize int) {
	s.emit(load(asm.R1, rScratch, scratchCell, asm.DWord), asm.Mul.Imm(asm.R1, int32(elementSize)))
	s.locate(asm.R2, s.tableMap, array, asm.R1, (s.layout.buckets*ways-1)*elementSize)
}

// compareKey need not compare the sizes, since a key holds its UDP length.
func (s steps) compareKey() {
	s.emit(load(asm.R1, rRecord, int(unsafe.Offsetof(header{}.addressSize)), asm.Half), asm.JNE.Imm(asm.R1, int32(s.addressSize), pass))
	s.sizeFrom(asm.R0, s.destination())
	s.eachWord(asm.R0, maxKey, func(offset int) {
		s.emit(load(asm.R1, rScratch, scratchKey+offset, asm.DWord), load(asm.R2, rRecord, headerSize+offset, asm.DWord),
			asm.JNE.Reg(asm.R1, asm.R2, pass))
	})
}

// checkDeadlines sets rNow, and passes if the record or the process's lease has run out.
func (s steps) checkDeadlines() {
	s.emit(asm.FnKtimeGetNs.Call(), asm.Mov.Reg(rNow, asm.R0))
	s.emit(load(asm.R1, rRecord, int(unsafe.Offsetof(header{}.until)), asm.DWord), asm.JGE.Reg(rNow, asm.R1, pass))
	s.emit(asm.LoadMapValue(asm.R1, s.tableMap, uint32(unsafe.Offsetof(control{}.lease))), load(asm.R1, asm.R1, 0, asm.DWord),
		asm.JGE.Reg(rNow, asm.R1, pass))
}

// checkVersions passes if any of the data behind the reply has changed.
func (s steps) checkVersions() {
	s.emit(load(asm.R0, rRecord, int(unsafe.Offsetof(header{}.versionSum)), asm.Word))
	for i := range maxDependencies {
		s.emit(load(asm.R1, rRecord, int(unsafe.Offsetof(header{}.dependencies))+2*i, asm.Half), asm.Mul.Imm(asm.R1, 4))
		s.locate(asm.R2, s.versionsMap, 0, asm.R1, (versionWords-1)*4)
		s.emit(load(asm.R1, asm.R2, 0, asm.Word), asm.Sub.Reg32(asm.R0, asm.R1))
	}
	s.emit(asm.JNE.Imm(asm.R0, 0, pass))
}

// copyReply copies all of it but the ID.
func (s steps) copyReply() {
	const size, reply, id = asm.R0, asm.R3, asm.R4
	s.recordOffset(asm.R1)
	s.sizeFrom(asm.R2, s.destination())
	s.emit(asm.Add.Imm(asm.R2, word-1), asm.And.Imm(asm.R2, -word), asm.Add.Reg(asm.R1, asm.R2))
	s.locate(reply, s.tableMap, s.layout.ring+headerSize, asm.R1, s.layout.ringSize+maxKey)
	s.emit(load(size, rRecord, int(unsafe.Offsetof(header{}.replySize)), asm.Half), save(rScratch, scratchReplySize, size, asm.DWord))
	s.emit(load(id, rScratch, scratchReply, asm.Half))
	s.eachWord(size, maxReply, func(offset int) {
		s.emit(load(asm.R1, reply, offset, asm.DWord), save(rScratch, scratchReply+offset, asm.R1, asm.DWord))
	})
	s.emit(save(rScratch, scratchReply, id, asm.Half))
}

// ageTTLs lowers the listed TTLs by the record's age in whole seconds, to zero at the least.
func (s steps) ageTTLs() {
	const age, field, ttl = asm.R0, asm.R2, asm.R3
	done := s.newLabel()
	s.emit(load(asm.R1, rRecord, int(unsafe.Offsetof(header{}.agesFrom)), asm.DWord), asm.JLT.Reg(rNow, asm.R1, done))
	s.emit(asm.Mov.Reg(age, rNow), asm.Sub.Reg(age, asm.R1), asm.Div.Imm(age, int32(time.Second)))
	for i := range maxAgeing {
		enough := s.newLabel()
		s.emit(load(asm.R1, rRecord, int(unsafe.Offsetof(header{}.ageing))+2*i, asm.Half),
			asm.JEq.Imm(asm.R1, 0, done), asm.JGT.Imm(asm.R1, maxReply-4, pass))
		s.emit(asm.Mov.Reg(field, rScratch), asm.Add.Reg(field, asm.R1), load(ttl, field, scratchReply, asm.Word), swapOrder(ttl, asm.Word))
		s.emit(asm.JGE.Reg(ttl, age, enough), asm.Mov.Reg(ttl, age))
		s.mark(enough)
		s.emit(asm.Sub.Reg(ttl, age), swapOrder(ttl, asm.Word), save(field, scratchReply, ttl, asm.Word))
	}
	s.mark(done)
}

// checkRecordStayed passes if the process may have written over the record while the steps before this read it.
func (s steps) checkRecordStayed() {
	// An atomic operation that fetches is a full barrier. Without one, arm64 could read the cell first.
	s.emit(asm.Mov.Imm(asm.R1, 0), atomically(asm.FetchAdd, rScratch, scratchBarrier, asm.DWord))
	s.locateCell(s.layout.cells, word)
	s.emit(load(asm.R1, asm.R2, 0, asm.DWord), load(asm.R2, rScratch, scratchCellValue, asm.DWord), asm.JNE.Reg(asm.R1, asm.R2, pass))
}

// replySizeFrom loads the size of the reply's frame from an offset on.
func (s steps) replySizeFrom(dst asm.Register, offset int) {
	s.emit(load(dst, rScratch, scratchReplySize, asm.DWord), asm.Add.Imm(dst, int32(s.payload()-offset)))
}

// checkMTU leaves a reply that needs fragments to the stack. The kernel's helper for this is for GPL programs only.
func (s steps) checkMTU() {
	s.replySizeFrom(asm.R0, ipHeader)
	s.emit(asm.LoadMapValue(asm.R1, s.tableMap, uint32(unsafe.Offsetof(control{}.mtu))), load(asm.R1, asm.R1, 0, asm.Word),
		asm.JGT.Reg(asm.R0, asm.R1, pass))
}

// finishHeaders writes all that depends on the reply's size, and leaves its UDP length in R0.
func (s steps) finishHeaders() {
	s.replySizeFrom(asm.R0, s.udp())
	s.writeHeader(s)
	s.emit(asm.Mov.Reg(asm.R1, asm.R0), swapOrder(asm.R1, asm.Half), save(rScratch, s.out(s.udp()+udpLength), asm.R1, asm.Half))
	s.setField(s.udp()+udpChecksum, 0)
}

// writeUDPChecksum writes the whole checksum, or only the pseudo-header's sum where the query had that.
func (s steps) writeUDPChecksum() {
	const sum = asm.R2
	whole, done := s.newLabel(), s.newLabel()
	s.emit(load(sum, rScratch, scratchPseudoSum, asm.DWord), load(asm.R1, rScratch, s.out(s.udp()+udpLength), asm.Half), asm.Add.Reg(sum, asm.R1))
	s.emit(load(asm.R1, rScratch, scratchOffloaded, asm.DWord), asm.JEq.Imm(asm.R1, 0, whole))
	s.fold(sum)
	s.emit(asm.Ja.Label(done))

	s.mark(whole)
	s.eachWord(asm.R0, udpHeader+maxReply, func(offset int) { s.addUp(sum, s.out(s.udp())+offset, word) })
	s.fold(sum)
	s.emit(asm.JEq.Imm(sum, 0xFFFF, done), asm.Xor.Imm(sum, 0xFFFF)) // Zero would mean that there is none.
	s.mark(done)
	s.emit(save(rScratch, s.out(s.udp()+udpChecksum), sum, asm.Half))
}

// send writes the reply over the query, counts it, and sends it out of the interface that it came in by.
func (s steps) send() {
	const size = rNow // Which is of no more use.
	s.locateCell(s.layout.hits, 4)
	s.emit(asm.Mov.Reg(rRecord, asm.R2)) // Likewise.
	s.replySizeFrom(size, 0)
	s.emit(asm.JLT.Imm(size, int32(s.payload()), pass), asm.JGT.Imm(size, int32(s.payload()+maxReply), pass))

	s.emit(asm.Mov.Reg(asm.R1, rPacket), asm.Mov.Reg(asm.R2, size), asm.Mov.Imm(asm.R3, 0), asm.FnSkbChangeTail.Call(), asm.JNE.Imm(asm.R0, 0, pass))
	s.pointAt(asm.R3, s.out(0))
	s.emit(asm.Mov.Reg(asm.R1, rPacket), asm.Mov.Imm(asm.R2, 0), asm.Mov.Reg(asm.R4, size), asm.Mov.Imm(asm.R5, unix.BPF_F_RECOMPUTE_CSUM),
		asm.FnSkbStoreBytes.Call(), asm.JNE.Imm(asm.R0, 0, drop))

	flagged := s.newLabel() // The flag is read first, so that cores do not fight over it.
	s.emit(asm.Mov.Imm(asm.R1, 1), atomically(asm.AddAtomic, rRecord, 0, asm.Word))
	s.emit(asm.LoadMapValue(asm.R2, s.tableMap, uint32(unsafe.Offsetof(control{}.answered))), load(asm.R1, asm.R2, 0, asm.Word),
		asm.JNE.Imm(asm.R1, 0, flagged), set(asm.R2, 0, 1, asm.Word))
	s.mark(flagged)
	s.emit(load(asm.R1, rPacket, skbInterface, asm.Word), asm.Mov.Imm(asm.R2, 0), asm.FnRedirect.Call(), asm.Return())
}
