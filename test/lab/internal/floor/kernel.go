//go:build linux

package floor

import (
	"net"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

// KernelEcho is the floor for any server: an eBPF program turns each IPv4 packet for UDP port 53 around as it arrives.
func KernelEcho() error {
	device := must.Get(net.InterfaceByName(sandbox.NodeDevice)).Index
	program := must.Get(ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.SchedCLS, Instructions: turnAround(device)}))
	attached := must.Get(link.AttachTCX(link.TCXOptions{Interface: device, Program: program, Attach: ebpf.AttachTCXIngress}))
	time.Sleep(time.Hour)
	return attached.Close()
}

func turnAround(device int) asm.Instructions {
	const protocol, udpChecksum, dnsFlags, copied = 23, 40, 44, 48 // Offsets in the Ethernet frame.
	const frame = -copied - 2                                      // On the stack, placed so that the IP header is aligned.
	move := func(helper asm.BuiltinFunc) asm.Instructions {
		return asm.Instructions{
			asm.Mov.Reg(asm.R1, asm.R6), asm.Mov.Imm(asm.R2, 0), asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, frame),
			asm.Mov.Imm(asm.R4, copied), asm.Mov.Imm(asm.R5, 0), helper.Call(), asm.JNE.Imm(asm.R0, 0, "pass"),
		}
	}
	program := asm.Instructions{asm.Mov.Reg(asm.R6, asm.R1), asm.Mov.Imm(asm.R1, 0)}
	for offset := int16(-56); offset < 0; offset += 8 { // Without CAP_PERFMON the verifier wants the stack written first.
		program = append(program, asm.StoreMem(asm.RFP, offset, asm.R1, asm.DWord))
	}
	program = append(program, move(asm.FnSkbLoadBytes)...)
	program = append(program,
		asm.LoadMem(asm.R1, asm.RFP, frame+protocol, asm.Byte), asm.JNE.Imm(asm.R1, unix.IPPROTO_UDP, "pass"),
		asm.LoadMem(asm.R1, asm.RFP, frame+36, asm.Half), asm.JNE.Imm(asm.R1, 53<<8, "pass"))
	for _, pair := range [][2]int16{{0, 6}, {2, 8}, {4, 10}, {26, 30}, {28, 32}, {34, 36}} { // MACs, addresses, ports.
		a, b := frame+pair[0], frame+pair[1]
		program = append(program,
			asm.LoadMem(asm.R1, asm.RFP, a, asm.Half), asm.LoadMem(asm.R2, asm.RFP, b, asm.Half),
			asm.StoreMem(asm.RFP, a, asm.R2, asm.Half), asm.StoreMem(asm.RFP, b, asm.R1, asm.Half))
	}
	program = append(program, asm.StoreImm(asm.RFP, frame+udpChecksum, 0, asm.Half), asm.StoreImm(asm.RFP, frame+dnsFlags, 0x81, asm.Byte))
	program = append(program, move(asm.FnSkbStoreBytes)...)
	return append(program,
		asm.Mov.Imm(asm.R1, int32(device)), asm.Mov.Imm(asm.R2, 0), asm.FnRedirect.Call(), asm.Return(),
		asm.Mov.Imm(asm.R0, -1).WithSymbol("pass"), asm.Return())
}
