// Package reply prints DNS replies as cases hold them, and compares what was printed.
package reply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// None is printed where no reply came.
const None = "no answer"

// sections are the labels of the answer, authority and additional sections.
var sections = [...]string{"an", "ns", "ar"}

// Describe prints what clients rely on. It leaves out what a correct server is free to choose:
// the order inside a record set, an SOA's serial, the case of owner names and what a truncated reply still holds.
func Describe(m *dns.Msg) []string {
	lines := []string{Head(m)}
	if m.Truncated {
		return lines
	}
	for i, records := range [...][]dns.RR{m.Answer, m.Ns, m.Extra} {
		lines = append(lines, describeSection(sections[i], records)...)
	}
	return lines
}

// Count is Describe with the number of answers in place of the records.
func Count(m *dns.Msg) []string {
	if m.Truncated {
		return []string{Head(m)}
	}
	return []string{Head(m), fmt.Sprint(len(m.Answer), " answers")}
}

// Head prints the response code and the flags.
func Head(m *dns.Msg) string {
	head := dns.RcodeToString[m.Rcode]
	for _, flag := range []struct {
		name string
		set  bool
	}{{"aa", m.Authoritative}, {"tc", m.Truncated}, {"ra", m.RecursionAvailable}, {"edns", m.IsEdns0() != nil}} {
		if flag.set {
			head += " " + flag.name
		}
	}
	return head
}

// Record prints one record, with its owner in lower case and an SOA's serial as 0.
func Record(rr dns.RR) string {
	rr = dns.Copy(rr)
	rr.Header().Name = strings.ToLower(rr.Header().Name)
	if soa, ok := rr.(*dns.SOA); ok {
		soa.Serial = 0
	}
	return strings.Join(strings.Fields(rr.String()), " ")
}

func describeSection(label string, records []dns.RR) []string {
	var aliases, others []string
	for _, rr := range records {
		switch opt, isOPT := rr.(*dns.OPT); {
		case isOPT:
			for _, option := range opt.Option {
				if option.Option() == dns.EDNS0NSID {
					others = append(others, "nsid "+option.String())
				}
			}
		case rr.Header().Rrtype == dns.TypeCNAME && len(others) == 0:
			aliases = append(aliases, label+" "+Record(rr)) // glibc needs a chain first and in order.
		default:
			others = append(others, label+" "+Record(rr))
		}
	}
	slices.Sort(others)
	return append(aliases, others...)
}
