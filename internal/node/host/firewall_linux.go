package host

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
)

// An accept in our table cannot overrule a drop in another, and untracked packets are never "established". So the
// agent also puts rules at the head of the input and output chains of the host's firewall, whichever kind that is.

// opening is a rule that accepts the queries to an address, or the replies from it.
type opening struct {
	hook    int
	address netip.Addr
	protocol
	port    uint16
	comment string
}

func firewallHooks() []int { return []int{unix.NF_INET_LOCAL_IN, unix.NF_INET_LOCAL_OUT} }

func (l Layout) firewallPrefix() string { return "keeldns " + l.Link + ": " }

// missingOpenings returns those that a chain lacks, given the comments of its rules.
func (l Layout) missingOpenings(f family, hook int, comments []string) (missing []opening) {
	port := l.ListenPort
	if hook == unix.NF_INET_LOCAL_OUT {
		port = l.Port
	}
	for _, address := range f.among(l.Addresses) {
		for _, p := range protocols() {
			if comment := fmt.Sprintf("%s%s %s %d", l.firewallPrefix(), address, p.name, port); !slices.Contains(comments, comment) {
				missing = append(missing, opening{hook, address, p, port, comment})
			}
		}
	}
	return missing
}

func (l Layout) openFirewall(conn *nftables.Conn, f family) (changed bool, err error) {
	inNFTables, err := l.openNFTables(conn, f)
	inLegacy, legacyErr := l.openLegacy(conn, f)
	return inNFTables || inLegacy, errors.Join(err, legacyErr)
}

// closeFirewall deletes the openings whose comments go on with the given text.
func (l Layout) closeFirewall(conn *nftables.Conn, f family, text string) error {
	chosen := func(comment string) bool { return strings.HasPrefix(comment, l.firewallPrefix()+text) }
	return errors.Join(closeNFTables(conn, f, chosen), closeLegacy(conn, f, chosen))
}
