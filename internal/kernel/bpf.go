//go:build linux

package kernel

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// These are the few uses of bpf(2) that the table has. The loader of cilium/ebpf would add 2 MB to the binary, and
// nearly as much to the resident memory of every server, whether it has a kernel table or not.
// Each struct is the start of a member of the kernel's union bpf_attr.

// object is the descriptor of a map, a program or a link.
type object int

func (o object) close() { _ = unix.Close(int(o)) }

func bpf[A any](command uintptr, attributes *A) (object, error) {
	for {
		fd, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attributes)), unsafe.Sizeof(*attributes))
		if errno == 0 {
			return object(fd), nil
		}
		if errno != unix.EAGAIN || command != unix.BPF_PROG_LOAD { // The verifier gives up at any signal.
			return -1, errno
		}
	}
}

// pin gives an address that holds until the Pinner lets go.
func pin[T any](p *runtime.Pinner, target *T) uint64 {
	p.Pin(target)
	return uint64(uintptr(unsafe.Pointer(target)))
}

func objectName(name string) (field [unix.BPF_OBJ_NAME_LEN]byte) {
	copy(field[:len(field)-1], name)
	return field
}

// createArray makes a map with a single value.
func createArray(name string, kind uint32, size int, flags uint32) (object, error) {
	return bpf(unix.BPF_MAP_CREATE, &struct {
		kind, keySize, valueSize, entries, flags, _, _ uint32
		name                                           [unix.BPF_OBJ_NAME_LEN]byte
	}{kind: kind, keySize: 4, valueSize: uint32(size), entries: 1, flags: flags, name: objectName(name)})
}

func loadClassifier(name string, instructions asm.Instructions) (object, error) {
	var (
		code   bytes.Buffer
		pinner runtime.Pinner
		order  binary.ByteOrder = binary.LittleEndian // asm does not know NativeEndian.
	)
	defer pinner.Unpin()
	if cpu.IsBigEndian {
		order = binary.BigEndian
	}
	if err := instructions.Marshal(&code, order); err != nil {
		return -1, err
	}
	attributes := struct {
		kind, count       uint32
		code, license     uint64
		logLevel, logSize uint32
		log               uint64
		_, _              uint32
		name              [unix.BPF_OBJ_NAME_LEN]byte
	}{
		kind: unix.BPF_PROG_TYPE_SCHED_CLS, count: uint32(code.Len() / asm.InstructionSize), name: objectName(name),
		code: pin(&pinner, &code.Bytes()[0]), license: pin(&pinner, new(byte)),
	}
	program, err := bpf(unix.BPF_PROG_LOAD, &attributes)
	if err == nil || errors.Is(err, unix.EPERM) {
		return program, err
	}
	log := make([]byte, 256) // The kernel keeps the end, which is the verifier's objection.
	attributes.logLevel, attributes.logSize, attributes.log = 1, uint32(len(log)), pin(&pinner, &log[0])
	if program, again := bpf(unix.BPF_PROG_LOAD, &attributes); again == nil {
		return program, nil
	}
	return -1, fmt.Errorf("%w: %q", err, unix.ByteSliceToString(log))
}

// attachIngress returns a link. The program comes after any tcx programs that are there, which thus have the first say.
func attachIngress(program object, index int) (object, error) {
	return bpf(unix.BPF_LINK_CREATE, &struct{ program, index, hook uint32 }{uint32(program), uint32(index), unix.BPF_TCX_INGRESS})
}

// probeTCX fails on a kernel without tcx.
func probeTCX() error {
	const loopback = 1
	_, err := bpf(unix.BPF_PROG_QUERY, &struct {
		index, hook uint32
		_           [7]uint64 // For the answer.
	}{index: loopback, hook: unix.BPF_TCX_INGRESS})
	return err
}

// severed reports whether a link's interface has left the namespace.
func severed(link object) bool {
	var (
		info   struct{ _, _, _, _, index, _ uint32 } // A struct bpf_link_info.
		pinner runtime.Pinner
	)
	defer pinner.Unpin()
	_, err := bpf(unix.BPF_OBJ_GET_INFO_BY_FD, &struct {
		link, size uint32
		info       uint64
	}{uint32(link), uint32(unsafe.Sizeof(info)), pin(&pinner, &info)})
	return err == nil && info.index == 0
}
