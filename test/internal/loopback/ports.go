package loopback

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports are taken from below the ephemeral ranges of Linux and macOS, so that no outgoing socket can be given one
// between our look at it and the server's bind.
const (
	firstPort = 20000
	lastPort  = 32000
	blockSize = 24
)

// block is a run of free ports. Holding the first one tells other test processes that the rest are spoken for.
type block struct {
	claim net.Listener
	first int
}

func claimBlock() (*block, error) {
	for _, i := range rand.Perm((lastPort - firstPort) / blockSize) {
		first := firstPort + i*blockSize
		claim, err := net.Listen("tcp", local(first))
		if err != nil {
			continue
		}
		if allFree(first+1, first+blockSize) {
			return &block{claim, first + 1}, nil
		}
		claim.Close()
	}
	return nil, errors.New("no run of free ports on loopback")
}

func allFree(from, to int) bool {
	for port := from; port < to; port++ {
		tcp, err := net.Listen("tcp", local(port))
		if err != nil {
			return false
		}
		tcp.Close()
		udp, err := net.ListenPacket("udp", local(port))
		if err != nil {
			return false
		}
		udp.Close()
	}
	return true
}

func local(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
