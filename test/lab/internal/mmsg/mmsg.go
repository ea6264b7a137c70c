//go:build linux

// Package mmsg sends and receives UDP packets in batches. It is the lab's own, so that the judge shares no code with
// the server.
package mmsg

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Size is the number of packets in a batch.
const Size = 32

// Header is the kernel's struct mmsghdr.
type Header struct {
	unix.Msghdr
	Length uint32
}

// Batch is the argument of sendmmsg and recvmmsg.
type Batch struct {
	Headers [Size]Header
	Vectors [Size]unix.Iovec
	Buffers [Size][1232]byte
}

// New gives a batch in which each header leads to its whole buffer.
func New() *Batch {
	b := new(Batch)
	for i := range Size {
		b.Vectors[i].Base = &b.Buffers[i][0]
		b.Vectors[i].SetLen(len(b.Buffers[i]))
		b.Headers[i].Iov, b.Headers[i].Iovlen = &b.Vectors[i], 1
	}
	return b
}

// SetPeer says where packet i goes, or where its sender is to be noted.
func (b *Batch) SetPeer(i int, peer *unix.RawSockaddrInet4) {
	b.Headers[i].Name, b.Headers[i].Namelen = (*byte)(unsafe.Pointer(peer)), unix.SizeofSockaddrInet4
}

// Send sends the first count packets. A failure shows as lost ones.
func (b *Batch) Send(fd, count int) { b.call(unix.SYS_SENDMMSG, fd, count, 0) }

// Receive gives the number of packets received, which is 0 on an error.
func (b *Batch) Receive(fd, flags int) int { return b.call(unix.SYS_RECVMMSG, fd, Size, flags) }

func (b *Batch) call(trap uintptr, fd, count, flags int) int {
	n, _, errno := unix.Syscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(&b.Headers[0])), uintptr(count), uintptr(flags), 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
