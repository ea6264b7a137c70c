//go:build linux

// Package floor holds two servers that do no work, to show what a packet's way there and back costs.
package floor

import (
	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/test/lab/internal/mmsg"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

// Echo is the floor for a server that uses sockets: it marks each packet as a reply and sends it back, until killed.
func Echo() error {
	go echoTCP()
	fd := must.Get(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
	if err := unix.Bind(fd, &unix.SockaddrInet4{Port: 53}); err != nil {
		return err
	}
	batch, peers := mmsg.New(), new([mmsg.Size]unix.RawSockaddrInet4)
	for {
		for i := range mmsg.Size {
			batch.SetPeer(i, &peers[i])
			batch.Vectors[i].SetLen(len(batch.Buffers[i]))
		}
		n := batch.Receive(fd, unix.MSG_WAITFORONE)
		for i := range n {
			batch.Buffers[i][2] |= 0x80
			batch.Vectors[i].SetLen(int(batch.Headers[i].Length))
		}
		batch.Send(fd, n)
	}
}
