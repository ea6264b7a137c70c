package host

import (
	"encoding/binary"

	"github.com/google/nftables"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Version changes with the machine's rules, whoever changes them. It is far cheaper to read than they are.
type Version struct {
	generation uint32
	legacy     [2]struct {
		used   bool
		filter legacyInfo
	}
}

// Next returns the present Version.
func (v Version) Next() (next Version, err error) {
	next = v
	if next.generation, err = generation(); err == nil && next.generation != v.generation {
		var conn nftables.Conn
		for i, f := range families() {
			next.legacy[i].used = usesLegacy(&conn, f)
		}
	}
	for i, f := range families() {
		if err == nil && next.legacy[i].used {
			next.legacy[i].filter, err = f.legacy().info("filter")
		}
	}
	return next, err
}

// generation changes with every nftables transaction on the machine.
func generation() (generation uint32, err error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	header := []byte{0, unix.NFNETLINK_V0, 0, 0}
	replies, err := conn.Execute(netlink.Message{
		Header: netlink.Header{Type: unix.NFNL_SUBSYS_NFTABLES<<8 | unix.NFT_MSG_GETGEN, Flags: netlink.Request}, Data: header,
	})
	if err != nil {
		return 0, err
	}
	found, err := netlink.UnmarshalAttributes(replies[0].Data[len(header):])
	for _, attribute := range found {
		if attribute.Type == unix.NFTA_GEN_ID {
			generation = binary.BigEndian.Uint32(attribute.Data)
		}
	}
	return generation, err
}
