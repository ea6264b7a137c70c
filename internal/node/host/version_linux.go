package host

import (
	"encoding/binary"

	"github.com/google/nftables"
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
func generation() (uint32, error) {
	replies, err := askNFTables(unix.NFT_MSG_GETGEN, 0, nftables.TableFamilyUnspecified, nil)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint32(attribute(replies[0], unix.NFTA_GEN_ID)), nil
}
