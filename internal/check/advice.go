package check

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
)

// advise tells the user what to do about problems that only mean that the real pod may have more than this one.
// It leaves out those that are about files taken on trust.
func (p *pod) advise(problems []*corefile.Problem) (kept []*corefile.Problem) {
	failed, unset := map[corefile.Pos]bool{}, map[corefile.Pos][]string{}
	for _, problem := range problems {
		failed[problem.Pos] = failed[problem.Pos] || !problem.Warning
		if problem.Variable != "" {
			unset[problem.Pos] = append(unset[problem.Pos], problem.Variable)
		}
	}
	for _, problem := range problems {
		switch path, variables := p.missedIn(problem.Cause), unset[problem.Pos]; {
		case problem.Variable != "" && failed[problem.Pos]:
			continue // The error tells of it.
		case problem.Variable != "":
			problem.Hint("if the pod sets it, add -env %s=VALUE", problem.Variable)
		case len(variables) > 0 && !problem.Warning:
			problem.Cause += " (with " + strings.Join(variables, " and ") + " not set)"
			problem.Hint("if the pod sets it, add -env %s=VALUE", strings.Join(variables, "=VALUE -env "))
		case path != "" && p.trusts(path):
			p.unchecked = append(p.unchecked, path)
			continue
		case path != "":
			if problem.Fix != "" {
				problem.Fix += "; "
			}
			problem.Fix += "if the pod has it, add -mount " + inPod(path) + "=COPY, or leave out =COPY to take it on trust"
		}
		kept = append(kept, problem)
	}
	return kept
}

// missedIn returns the missing file or folder that a message is about, if any.
func (p *pod) missedIn(cause string) (longest string) {
	cause += " "
	for path := range p.missed {
		forms := []string{"open " + path + ":", "file " + path + " "}
		if filepath.IsAbs(path) { // Any word could be a relative path.
			forms = []string{" " + path + ":", " " + path + " ", strconv.Quote(path)}
		}
		for _, form := range forms {
			if strings.Contains(cause, form) && (len(path) > len(longest) || len(path) == len(longest) && path < longest) {
				longest = path
			}
		}
	}
	return longest
}

var position = regexp.MustCompile(`[^\s"]+:\d+\b`)

// locate turns the pod's positions into the user's, also those inside the message.
func (p *pod) locate(problem *corefile.Problem) Problem {
	translate := func(word string) string {
		colon := strings.LastIndexByte(word, ':')
		line, err := strconv.Atoi(word[colon+1:])
		if t := p.found[word[:colon]]; t != nil && err == nil {
			return t.pos(line).String()
		}
		return word
	}
	located := p.found[problem.File].problem(problem)
	located.Cause, located.Fix = position.ReplaceAllStringFunc(located.Cause, translate), position.ReplaceAllStringFunc(located.Fix, translate)
	return located
}

// warnOfRelativeNames reports a ConfigMap's key that a directive names as if the server ran in its folder.
func (p *pod) warnOfRelativeNames(blocks []corefile.Block, report *corefile.Report) {
	for _, block := range blocks {
		for _, d := range block.Directives {
			if i := slices.IndexFunc(d.Args, func(arg string) bool { return p.relative[arg] }); i >= 0 && readsFiles[d.Name] {
				report.Warnf(d.Pos, "%s: %s is looked for in the server's working folder, and not beside the Corefile", d.Name, d.Args[i]).
					Hint("write %s", inPod(d.Args[i]))
			}
		}
	}
}

// readsFiles has the directives with a file among their arguments. For others, a word like a file's name is a zone.
var readsFiles = map[string]bool{"autopath": true, "file": true, "hosts": true, "loadbalance": true, "tls": true}
