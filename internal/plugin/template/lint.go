package template

import (
	"slices"
	"strings"
	tree "text/template/parse"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// linter warns of templates that parse and still hurt. It is given those of a server block in order.
type linter struct {
	// arriving are the zones of the names that can get to the templates.
	arriving dnsname.Zones
	// closed are the scopes in which an earlier template lets no query through.
	closed map[scope]corefile.Pos
}

type scope struct {
	class, qtype uint16
	zone         string
}

func newLinter(s *plugin.Setup) *linter {
	l := &linter{s.Zones, map[scope]corefile.Pos{}}
	if s.Has("rewrite") || s.Has("autopath") {
		l.arriving = dnsname.Zones{"."}
	}
	return l
}

func (l *linter) check(line *corefile.Args, t *template) {
	for _, word := range line.Args[2:] {
		if _, isType := dns.StringToType[word]; isType {
			line.Warnf("%s is read as the zone %q, since a template has one class and one type", word, dnsname.Canonical(word)).
				Hint("remove it, or write the type ANY in place of %s", line.Args[1])
		}
	}
	if t.qtype == dns.TypeAAAA && t.rcode == dns.RcodeNameError {
		line.Warnf("NXDOMAIN for AAAA says that the name does not exist, so musl (Alpine) drops its IPv4 addresses too").
			Hint(`write "rcode NOERROR"`)
	}
	if !slices.ContainsFunc(t.zones, l.overlaps) {
		line.Warnf("this template can never match: its zones lie outside those of the server block").Hint("move it to the block that serves them")
	} else if earlier, ok := l.shadow(t); ok {
		line.Warnf("this template can never match: the one at %s lets none of its queries through", earlier).
			Hint(`put this template first, or give that one "match" and "fallthrough"`)
	}
	if len(t.fall) == 0 || len(t.patterns) == 0 && t.expressions.Empty() {
		for _, zone := range t.zones {
			if _, known := l.closed[scope{t.class, t.qtype, zone}]; !known {
				l.closed[scope{t.class, t.qtype, zone}] = line.Pos
			}
		}
	}
}

func (l *linter) overlaps(zone string) bool {
	return l.arriving.Contain(zone) || slices.ContainsFunc(l.arriving, dnsname.Zones{zone}.Contain)
}

// shadow reports whether all of a template's zones are closed, and where one of them is.
func (l *linter) shadow(t *template) (at corefile.Pos, found bool) {
	for _, zone := range t.zones {
		if at, found = l.closer(t, zone); !found {
			break
		}
	}
	return at, found
}

func (l *linter) closer(t *template, zone string) (corefile.Pos, bool) {
	for ; ; zone = dnsname.Parent(zone) {
		for _, s := range []scope{{t.class, t.qtype, zone}, {wildcard, t.qtype, zone}, {t.class, wildcard, zone}, {wildcard, wildcard, zone}} {
			if at, ok := l.closed[s]; ok {
				return at, true
			}
		}
		if zone == "." {
			return corefile.Pos{}, false
		}
	}
}

// warnOfBadRecord tries a record out, if it is so plain that it must fail for every query or for none.
func warnOfBadRecord(line *corefile.Args, t *template, r *record) {
	if len(t.zones) == 0 {
		return
	}
	for _, node := range r.text.Root.Nodes {
		if node.Type() == tree.NodeText {
			continue
		}
		switch strings.Trim(node.String(), "{}") {
		case ".Name", ".Zone", ".Class":
		case ".Type":
			if t.qtype == wildcard {
				return
			}
		default:
			return
		}
	}
	q := &pipeline.Query{Name: dnsname.Join("name", t.zones[0]), Class: dns.ClassINET, Type: t.qtype}
	if _, err := r.make(t.newData(q, q.Name, t.zones[0], nil)); err != nil {
		line.Warnf("queries will get SERVFAIL, since this is no record: %v", err).
			Hint(`write a whole record in double quotes, as in "{{ .Name }} 60 IN A 192.0.2.1"`)
	}
}
