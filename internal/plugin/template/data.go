package template

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/expression/namepattern"
	"github.com/keeldns/keeldns/internal/expression/peer"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// data is what a template can read. What costs time, or limits the reuse of the answer, is a method.
type data struct {
	Zone, Name, Regex, Class, Type string
	Var                            map[string]any

	q       *pipeline.Query
	pattern *namepattern.Regexp // Nil for a template without any.
	match   []string
	groups  map[string]string
}

func (t *template) newData(q *pipeline.Query, name, zone string, pattern *namepattern.Regexp) *data {
	class, qtype := q.Class, q.Type
	if class == wildcard {
		class = t.class
	}
	if qtype == wildcard {
		qtype = t.qtype
	}
	d := &data{Zone: zone, Name: name, Regex: ".*", Class: dns.ClassToString[class], Type: dns.TypeToString[qtype], q: q, pattern: pattern}
	if pattern != nil {
		d.Regex = pattern.String()
	}
	return d
}

// Match returns the whole match and its groups.
func (d *data) Match() []string {
	if d.pattern == nil {
		return []string{d.Name}
	}
	if d.match == nil {
		d.match = d.pattern.Groups(d.Name)
		for i, group := range d.match {
			d.match[i] = strings.TrimSuffix(group, `\`) // Half an escape would swallow what follows it.
		}
	}
	return d.match
}

// Group returns the groups by number and by name.
func (d *data) Group() map[string]string {
	if d.groups == nil {
		d.groups = maps.Collect(d.eachGroup)
	}
	return d.groups
}

func (d *data) eachGroup(yield func(key, group string) bool) {
	for i, group := range d.Match() {
		if !yield(strconv.Itoa(i), group) || i > 0 && d.pattern.GroupNames()[i] != "" && !yield(d.pattern.GroupNames()[i], group) {
			return
		}
	}
}

// group is Group()[key], without the map.
func (d *data) group(key string) (text string, ok bool) {
	for k, group := range d.eachGroup {
		if k == key {
			text, ok = group, true
		}
	}
	return text, ok
}

func (d *data) matched(i int) (text string, ok bool) {
	if match := d.Match(); i < len(match) {
		return match[i], true
	}
	return "", false
}

// Remote returns the client's address.
func (d *data) Remote() string { return peer.Address(d.q).String() }

// Meta returns the value of a metadata label.
func (d *data) Meta(label string) string {
	value, _ := d.q.Metadata(label)
	return inert(value)
}

// Message returns the query, as earlier stages have left it.
func (d *data) Message() *dns.Msg {
	m := d.q.Message()
	m.Question[0].Name = d.Question().Name()
	return m
}

// Question returns the question.
func (d *data) Question() question { return question{d.q.Type, d.q.Class, d} }

// question looks like a dns.Question to a template.
type question struct {
	Qtype, Qclass uint16
	data          *data
}

// Name returns the name in the client's letter case, which only its own packet has.
func (u question) Name() string {
	if q := u.data.q; !q.Internal() && q.Name == q.Asked() {
		if name, _, err := dns.UnpackDomainName(q.Request().Question(), 0); err == nil {
			return inert(name)
		}
	}
	return u.data.Name
}

func (u question) String() string {
	return (&dns.Question{Name: u.Name(), Qtype: u.Qtype, Qclass: u.Qclass}).String()
}

// inert spells every byte that means something in a zone file as \DDD, whether it was escaped or not. However a
// template cuts the result, no piece of it then holds a space, a quote or the like.
func inert(text string) string {
	if !strings.ContainsFunc(text, isSyntax) {
		return text
	}
	var spelled []byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+3 < len(text) && strings.Trim(text[i+1:i+4], "0123456789") == "":
			spelled = append(spelled, c)
		case c == '\\' && i+1 < len(text):
			i++
			spelled = fmt.Appendf(spelled, `\%03d`, text[i])
		case isSyntax(rune(c)):
			spelled = fmt.Appendf(spelled, `\%03d`, c)
		default:
			spelled = append(spelled, c)
		}
	}
	return string(spelled)
}

func isSyntax(c rune) bool {
	switch c {
	case '\\', '"', ';', '(', ')', '$', '@':
		return true
	}
	return c <= ' ' || c > '~'
}
