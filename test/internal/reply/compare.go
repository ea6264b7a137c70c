package reply

import (
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// ttlSlack is how many seconds a TTL may be off, since caches count down while a script runs.
const ttlSlack = 2

// Same tells whether a step's output is as good as the recorded one. A TTL may be two seconds off, a reply may offer
// recursion where the recorded one did not, a forwarded reply may differ in aa (CoreDNS sets it on cache hits), and a
// probe may fail by status and not by a closed port.
func Same(want, got []string) bool { return slices.EqualFunc(want, got, sameLine) }

// SameAgain is Same for two replies of one server to one query, of which one may come from its cache.
func SameAgain(first, again []string) bool { return Same(withoutAA(first), withoutAA(again)) }

func withoutAA(lines []string) []string {
	return append([]string{strings.Replace(lines[0], " aa", "", 1)}, lines[1:]...)
}

func sameLine(want, got string) bool {
	w, g := strings.Fields(want), strings.Fields(got)
	if len(w) == 0 || len(g) == 0 {
		return want == got
	}
	if want == None && got == "503" {
		return true
	}
	if _, isHead := dns.StringToRcode[w[0]]; isHead {
		free := freeFlags(w)
		isFree := func(flag string) bool { return slices.Contains(free, flag) }
		w, g = slices.DeleteFunc(w, isFree), slices.DeleteFunc(g, isFree)
	}
	if slices.Contains(sections[:], w[0]) && len(w) > 2 && len(g) > 2 {
		wantTTL, _ := strconv.Atoi(w[2])
		if gotTTL, err := strconv.Atoi(g[2]); err == nil && max(wantTTL-gotTTL, gotTTL-wantTTL) <= ttlSlack {
			g[2] = w[2]
		}
	}
	return slices.Equal(w, g)
}

func freeFlags(head []string) []string {
	switch {
	case head[0] == "SERVFAIL":
		return []string{"aa", "ra"}
	case slices.Contains(head, "ra"):
		return []string{"aa"}
	default:
		return []string{"ra"}
	}
}
