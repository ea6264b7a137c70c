//go:build linux

package kernel

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/cilium/ebpf/asm"
)

// The registers that last from step to step. R0 to R5 are free within each, and lost at a call.
const (
	rPacket  = asm.R6 // The __sk_buff.
	rScratch = asm.R7
	rRecord  = asm.R8
	rNow     = asm.R9
)

// The program's two other ends, and their verdicts.
const (
	pass, tcxNext = "pass", -1
	drop, tcxDrop = "drop", 2
)

// Offsets in the kernel's struct __sk_buff.
const (
	skbLength      = 0
	skbPacketType  = 4
	skbProtocol    = 16
	skbVLANPresent = 20
	skbInterface   = 40
	skbGSOSize     = 176
)

// scratch is each core's working memory. The stack is too small, and without CAP_PERFMON each first write to it also
// costs a speculation barrier.
type scratch struct {
	cell, cellValue uint64
	// pseudoSum is that of the addresses and the protocol, which a query and its reply share.
	pseudoSum uint64
	offloaded uint64
	barrier   uint64
	replySize uint64
	// in and out are the two frames, placed so that the key and the reply start at a word.
	in  [keyAt + maxKey + word]byte
	out [replyAt + maxReply]byte
}

const (
	keyAt   = 40
	replyAt = 64

	scratchCell      = int(unsafe.Offsetof(scratch{}.cell))
	scratchCellValue = int(unsafe.Offsetof(scratch{}.cellValue))
	scratchPseudoSum = int(unsafe.Offsetof(scratch{}.pseudoSum))
	scratchOffloaded = int(unsafe.Offsetof(scratch{}.offloaded))
	scratchBarrier   = int(unsafe.Offsetof(scratch{}.barrier))
	scratchReplySize = int(unsafe.Offsetof(scratch{}.replySize))
	scratchKey       = int(unsafe.Offsetof(scratch{}.in)) + keyAt
	scratchReply     = int(unsafe.Offsetof(scratch{}.out)) + replyAt
)

// program is the instructions so far, and what they refer to.
type program struct {
	asm.Instructions
	layout                            layout
	hasher                            *hasher
	tableMap, versionsMap, scratchMap int // Descriptors.
	labels                            int
}

// assemble writes the whole program: the same steps for each family, since all their offsets are then constants.
func (p *program) assemble() asm.Instructions {
	p.emit(asm.Mov.Reg(rPacket, asm.R1))
	for _, f := range []family{ipv4(), ipv6()} {
		other := p.newLabel()
		p.emit(load(asm.R1, rPacket, skbProtocol, asm.Word), asm.JNE.Imm(asm.R1, inNetworkOrder(f.etherType), other))
		steps{p, f}.answer()
		p.mark(other)
	}
	p.emit(asm.Mov.Imm(asm.R0, tcxNext).WithSymbol(pass), asm.Return())
	p.emit(asm.Mov.Imm(asm.R0, tcxDrop).WithSymbol(drop), asm.Return())
	return p.Instructions
}

func (p *program) emit(instructions ...asm.Instruction) {
	p.Instructions = append(p.Instructions, instructions...)
}

func (p *program) newLabel() string {
	p.labels++
	return fmt.Sprint("label", p.labels)
}

// mark puts a label here, on a jump to the next instruction, which the kernel takes out.
func (p *program) mark(label string) {
	p.emit(asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource)}.WithSymbol(label))
}

// eachWord unrolls a loop over the words of something whose size is in a register, and at most limit.
func (p *program) eachWord(size asm.Register, limit int, body func(offset int)) {
	done := p.newLabel()
	for offset := 0; offset < limit; offset += word {
		p.emit(asm.JLE.Imm(size, int32(offset), done))
		body(offset)
	}
	p.mark(done)
}

// locate points dst at so many bytes past a start in a map. The limit is what lets the verifier allow that.
func (p *program) locate(dst asm.Register, mapFD, start int, offset asm.Register, limit int) {
	p.emit(asm.JGT.Imm(offset, int32(limit), pass), asm.LoadMapValue(dst, mapFD, uint32(start)), asm.Add.Reg(dst, offset))
}

// pointAt points dst into the scratch memory.
func (p *program) pointAt(dst asm.Register, offset int) {
	p.emit(asm.Mov.Reg(dst, rScratch), asm.Add.Imm(dst, int32(offset)))
}

// move copies an even number of bytes within the scratch memory, through R1.
func (p *program) move(to, from, size int) {
	for i := 0; i < size; i += 2 {
		p.emit(load(asm.R1, rScratch, from+i, asm.Half), save(rScratch, to+i, asm.R1, asm.Half))
	}
}

// addUp adds a multiple of four bytes of the scratch memory to a checksum, through R1.
func (p *program) addUp(sum asm.Register, from, size int) {
	for i := 0; i < size; i += 4 {
		p.emit(load(asm.R1, rScratch, from+i, asm.Word), asm.Add.Reg(sum, asm.R1))
	}
}

// fold reduces a checksum to 16 bits (RFC 1071), through R1.
func (p *program) fold(sum asm.Register) {
	for range 4 { // Enough for 48 bits.
		p.emit(asm.Mov.Reg(asm.R1, sum), asm.RSh.Imm(asm.R1, 16), asm.And.Imm(sum, 0xFFFF), asm.Add.Reg(sum, asm.R1))
	}
}

func load(dst, base asm.Register, offset int, size asm.Size) asm.Instruction {
	return asm.LoadMem(dst, base, int16(offset), size)
}

func save(base asm.Register, offset int, src asm.Register, size asm.Size) asm.Instruction {
	return asm.StoreMem(base, int16(offset), src, size)
}

func set(base asm.Register, offset int, value int32, size asm.Size) asm.Instruction {
	return asm.Instruction{OpCode: asm.StoreImmOp(size), Dst: base, Offset: int16(offset), Constant: int64(value)}
}

// atomically works with R1. It sets the constant itself, since asm's encoder leaves that zero, which makes every
// operation a plain add.
func atomically(op asm.AtomicOp, base asm.Register, offset int, size asm.Size) asm.Instruction {
	instruction := op.Mem(base, asm.R1, size, int16(offset))
	instruction.Constant = int64(op >> 8)
	return instruction
}

// swapOrder converts between the network's byte order and the machine's.
func swapOrder(r asm.Register, size asm.Size) asm.Instruction { return asm.HostTo(asm.BE, r, size) }

// inNetworkOrder is what a load of two bytes gives where a packet holds the value.
func inNetworkOrder(value uint16) int32 {
	return int32(binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, value)))
}
