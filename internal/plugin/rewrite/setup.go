package rewrite

import (
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the rewrite directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "rewrite", Repeats: true, Parse: parse}
}

func parse(s *plugin.Setup) plugin.Builder {
	var (
		rules []rule
		lines []*corefile.Args
	)
	for _, line := range s.Lines {
		if r := readRule(line, s); !line.Failed() {
			rules, lines = append(rules, r), append(lines, line)
		}
	}
	index := newIndex(rules)
	warnOfDeadRules(rules, lines, index, s.Zones)
	return func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return &stage{rules, index, next}, nil
	}
}

func readRule(line *corefile.Args, s *plugin.Setup) (r rule) {
	if line.Left() > 1 && len(line.Block) > 0 {
		line.Errorf("a rule cannot start on this line and go on in a block").Hint(`move all of it but "stop" or "continue" into the block`)
	}
	r.line = wholeLine(line.Directive)
	line.Flatten()
	if r.stop = !line.Accept("continue"); r.stop {
		line.Accept("stop")
	}
	if line.Accept("answer") {
		line.Errorf(`"answer" must follow a name rule`).Hint(`start with "name", and put "answer" after it in the same rule`)
	}
	switch line.OneOf("the kind of rule", "name", "type", "class", "ttl", "rcode", "cname", "edns0") {
	case "name":
		r.names = readMatcher(line, 1)
		r.action = readNameRule(line, r.names)
	case "type":
		r.action = typeRule{line.Type("the type to replace"), line.Type("the new type")}
	case "class":
		r.action = classRule{line.Class("the class to replace"), line.Class("the new class")}
	case "ttl":
		r.names = readMatcher(line, 1)
		r.action = readTTLRule(line, r.names)
	case "rcode":
		r.names = readMatcher(line, 2)
		r.action = &rcodeRule{r.names, readRcode(line, "the code to replace"), readRcode(line, "the new code")}
	case "cname":
		r.action = readCNAMERule(line)
	case "edns0":
		r.action = readOptionRule(line, s.Has("metadata"))
	}
	return r
}
