package host

import (
	"github.com/google/nftables"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// askNFTables sends a request that changes nothing, and returns the attributes of each reply.
func askNFTables(kind netlink.HeaderType, flags netlink.HeaderFlags, family nftables.TableFamily, request []byte) (replies [][]byte, err error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	header := []byte{byte(family), unix.NFNETLINK_V0, 0, 0}
	messages, err := conn.Execute(netlink.Message{
		Header: netlink.Header{Type: unix.NFNL_SUBSYS_NFTABLES<<8 | kind, Flags: netlink.Request | flags}, Data: append(header, request...),
	})
	for _, m := range messages {
		replies = append(replies, m.Data[len(header):])
	}
	return replies, err
}

// attribute returns the first of a kind, or nil.
func attribute(list []byte, kind uint16) []byte {
	found, _ := netlink.UnmarshalAttributes(list) // The kernel wrote them.
	for _, a := range found {
		if a.Type&^netlink.Nested == kind {
			return a.Data
		}
	}
	return nil
}
