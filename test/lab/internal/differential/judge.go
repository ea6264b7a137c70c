package differential

import (
	"slices"
	"strings"

	"github.com/keeldns/keeldns/test/internal/casefile"
	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/reply"
	"github.com/keeldns/keeldns/test/internal/script"
)

// Verdict is how a server's answers compare with CoreDNS's.
type Verdict struct {
	Queries     int
	Differences []string // Those without an excuse.
	Excused     []string // The name of the excuse, for each of the others.
}

// Judge compares the steps of a run with those recorded in the case.
func Judge(c *casefile.Case, run []casefile.Step) (v Verdict) {
	// A missing file leaves fewer excuses.
	corefile, _ := c.File("Corefile")
	cluster, _ := c.File("cluster.yaml")
	var record []exchange
	for i, step := range c.Steps[:len(run)] {
		if step.Verb() == "query" {
			args := step.Args()
			record = append(record, exchange{
				qtype: args[0], name: strings.ToLower(args[1]) + ".", options: args[2:], line: step.Line, want: step.Want, got: run[i].Want,
			})
		} else if !reply.Same(step.Want, run[i].Want) {
			return Verdict{Differences: []string{contrast(step.Line, step.Want, run[i].Want)}}
		}
	}
	v.Queries = len(record)
	for _, e := range record {
		if used, ok := excuse(trial{e, corefile, objects.Fixture + "---\n" + cluster, record}); ok {
			v.Excused = append(v.Excused, used...)
		} else {
			v.Differences = append(v.Differences, contrast(e.line, e.want, e.got))
		}
	}
	return v
}

func contrast(line string, want, got []string) string {
	return script.Contrast(line, "want", want, "got ", got)
}

// excuse corrects CoreDNS's reply by one rule after another, until it is the server's.
func excuse(t trial) (used []string, ok bool) {
	for _, rule := range rules() {
		if reply.Same(t.want, t.got) {
			break
		}
		if corrected := rule.correct(t); corrected != nil && !slices.Equal(corrected, t.want) {
			t.want, used = corrected, append(used, rule.name)
		}
	}
	return used, reply.Same(t.want, t.got)
}

// exchange is one query, with CoreDNS's reply and the server's.
type exchange struct {
	line, qtype, name string
	options           []string
	want, got         output
}

// trial is an exchange, with the rest of its case as evidence.
type trial struct {
	exchange
	corefile string
	cluster  string
	record   []exchange
}

// elsewhere tells whether the case has an exchange that passes the test.
func (t trial) elsewhere(test func(exchange) bool) bool { return slices.ContainsFunc(t.record, test) }

func (t trial) under(zone string) bool { return strings.HasSuffix("."+t.name, "."+zone+".") }

// cached tells whether the main block has a cache.
func (t trial) cached() bool {
	mainBlock, _, _ := strings.Cut(t.corefile, stubZone+":53")
	return strings.Contains(mainBlock, "\n    cache")
}

// output is a printed reply.
type output []string

func (o output) rcode() string { return strings.Fields(o[0])[0] }

func (o output) flagged(flag string) bool { return slices.Contains(strings.Fields(o[0]), flag) }

func (o output) answers() []string {
	return slices.DeleteFunc(slices.Clone(o), func(line string) bool { return !strings.HasPrefix(line, "an ") })
}

// isNoData tells whether the reply is the zone's own word that the name has no records of the type.
func (o output) isNoData() bool {
	return o.rcode() == "NOERROR" && o.flagged("aa") && len(o) > 1 && strings.HasPrefix(o[1], "ns ") && strings.Contains(o[1], " SOA ")
}

// alias gives the target of a leading CNAME, or nothing.
func (o output) alias() string {
	if answers := o.answers(); len(answers) > 0 {
		if fields := strings.Fields(answers[0]); fields[typeField] == "CNAME" {
			return fields[dataField]
		}
	}
	return ""
}

func (o output) without(line string) output {
	return slices.DeleteFunc(slices.Clone(o), func(l string) bool { return l == line })
}

// withHead replaces a word of the first line.
func (o output) withHead(old, replacement string) output {
	return append(output{strings.Replace(o[0], old, replacement, 1)}, o[1:]...)
}

// The fields of a record's line.
const (
	sectionField = iota
	ownerField
	ttlField
	_
	typeField
	dataField
)

// edited lets edit change the fields of each record.
func (o output) edited(edit func(fields []string)) output {
	o = slices.Clone(o)
	for i, line := range o {
		if fields := strings.Fields(line); len(fields) > typeField && fields[typeField-1] == "IN" {
			edit(fields)
			o[i] = strings.Join(fields, " ")
		}
	}
	return o
}
