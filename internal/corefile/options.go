package corefile

import (
	"maps"
	"net/netip"
	"slices"
)

// Options says how to read each option that a directive's block may hold.
type Options map[string]func(option *Args)

// Options reads the directive's block.
func (a *Args) Options(options Options) {
	a.readLines(options.separate(a.Block), func(line *Args) {
		if read := options[line.Name]; read != nil {
			read(line)
			return
		}
		line.title, line.entered, line.failed = a.title, true, false
		problem := line.Errorf("unknown option %q", line.Name)
		if fix := retired[a.Name+" "+line.Name]; fix != "" {
			problem.Hint("%s", fix)
		} else {
			problem.Suggest(line.Name, slices.Sorted(maps.Keys(options)))
		}
	})
}

// separate gives a line of its own to an option that follows one of fixed length, since CoreDNS reads it so.
func (options Options) separate(block []Directive) []Directive {
	lines := make([]Directive, 0, len(block))
	for _, d := range block {
		for n, fixed := fixedLength[d.Name]; fixed && n < len(d.Args) && options[d.Args[n]] != nil; n, fixed = fixedLength[d.Name] {
			lines = append(lines, Directive{Pos: d.Pos, Name: d.Name, Args: d.Args[:n:n]})
			d.Name, d.Args = d.Args[n], d.Args[n+1:]
		}
		lines = append(lines, d)
	}
	return lines
}

// Lines reads a block whose lines need not start with an option's name.
func (a *Args) Lines(read func(line *Args)) { a.readLines(a.Block, read) }

func (a *Args) readLines(block []Directive, read func(line *Args)) {
	a.entered = true
	for _, d := range block {
		line := NewArgs(d, a.report)
		line.title = a.title + ": " + d.Name
		if d.Inline {
			a.checkInline(line)
		}
		read(line)
		line.Close()
	}
}

// Flatten appends the words of the directive's block to its unread arguments, for a directive whose block is only a
// way to break a long line.
func (a *Args) Flatten() {
	a.entered = true
	for _, d := range a.Block {
		a.rest = append(append(slices.Clip(a.rest), d.Name), d.Args...)
		if d.HasBlock {
			a.Errorf("%q takes no block", d.Name)
		}
	}
}

// fixedLength gives the number of arguments of the options after which CoreDNS does not look for the end of the line.
var fixedLength = map[string]int{
	"doh_method": 1, "expire": 1, "max_age": 1, "max_concurrent": 1, "max_connect_attempts": 1, "max_fails": 1, "max_idle_conns": 1,
	"policy": 1, "read_timeout": 1, "source_address": 1, "tls_servername": 1, "rcode": 1, "headless": 0, "stacktrace": 0,
}

// checkInline judges an option that has the closing brace on its line. CoreDNS takes the brace for an argument, which
// some options pass over. We refuse the others too, so that a Corefile which we accept can be taken back to CoreDNS.
func (a *Args) checkInline(line *Args) {
	_, fixed := fixedLength[line.Name]
	_, notAddress := netip.ParseAddr(line.Name)
	var problem *Problem
	switch {
	case line.Name == "fallthrough" && line.Left() == 0 || line.Name == "disable" && line.Left() == 1:
		problem = line.Warnf(`CoreDNS reads the "}" on this line as a zone, and so does not heed the option`)
	case fixed || notAddress == nil || line.More() && slices.Contains(passOverBrace, line.Name):
		return
	default:
		problem = line.Errorf(`the closing "}" cannot share this line`)
	}
	if problem.Hint("give the brace a line of its own"); line.Pos == a.Pos {
		problem.unfold(a.String(), line.String())
	}
}

// passOverBrace lists the options that end in a list of names, or whose further arguments CoreDNS ignores.
var passOverBrace = []string{"fallthrough", "except", "namespaces", "disable", "ttl", "apex", "ignore", "endpoint", "startup_timeout"}

// retired gives the way out for options that older CoreDNS releases had.
var retired = map[string]string{
	"kubernetes upstream":     "delete the line: outside names are now resolved through the server itself",
	"kubernetes resyncperiod": "delete the line: the watch needs no resync",
	"kubernetes cidrs":        "list the networks as zones on the kubernetes line instead",
	"kubernetes transfer":     "move it out of this block, as \"transfer {\", \"to ADDRESS\" and \"}\"",
	"file transfer":           "move it out of this block, as \"transfer {\", \"to ADDRESS\" and \"}\"",
	"auto transfer":           "move it out of this block, as \"transfer {\", \"to ADDRESS\" and \"}\"",
	"kubernetes autopath":     `write "autopath @kubernetes" outside this block, and "pods verified" inside it`,
	"forward protocol":        `delete the line: write "force_tcp" for TCP, or tls:// or https:// before an address`,
	"forward fail_timeout":    `delete the line: health_check decides when an upstream is back`,
	"forward spray":           `delete the line: forward tries all upstreams by itself when none is healthy`,
	"file no_reload":          `write "reload 0"`,
	"auto no_reload":          `write "reload 0"`,
}
