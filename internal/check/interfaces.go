package check

import (
	"net/netip"
	"regexp"

	"github.com/keeldns/keeldns/internal/corefile"
)

// interfaceName matches what could be one on Linux, less what is more likely a mistyped address or a host name.
var interfaceName = regexp.MustCompile(`^[a-zA-Z][\w@-]{0,14}(\.\d+)?$`)

// replaceInterfaces gives each interface in a bind directive an address, so that this machine is not asked for it.
func replaceInterfaces(blocks []corefile.Block, report *corefile.Report) {
	next := netip.MustParseAddr("2001:db8:ffff::2")
	addresses := map[string]string{"lo": "127.0.0.1", "eth0": next.Prev().String()} // Every pod has these.
	replace := func(d corefile.Directive) {
		for i, word := range d.Args {
			if !interfaceName.MatchString(word) || word == "localhost" {
				continue
			}
			if addresses[word] == "" {
				addresses[word], next = next.String(), next.Next()
				report.Warnf(d.Pos, "bind: the server will start only where there is an interface called %s", word).
					Hint("make sure that every node or pod has it, or name its address")
			}
			d.Args[i] = addresses[word]
		}
	}
	for _, block := range blocks {
		for _, d := range block.Directives {
			if d.Name == "bind" {
				replace(d)
				for _, option := range d.Block {
					replace(option)
				}
			}
		}
	}
}
