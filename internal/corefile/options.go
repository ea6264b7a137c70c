package corefile

import (
	"maps"
	"slices"
)

// Options says how to read each option that a directive's block may hold.
type Options map[string]func(option *Args)

// Options reads the directive's block.
func (a *Args) Options(options Options) {
	a.Lines(func(line *Args) {
		if read := options[line.Name]; read != nil {
			read(line)
			return
		}
		line.title, line.entered = a.title, true
		problem := line.Errorf("unknown option %q", line.Name)
		if fix := retired[a.Name+" "+line.Name]; fix != "" {
			problem.Hint("%s", fix)
		} else {
			problem.suggest(line.Name, slices.Sorted(maps.Keys(options)))
		}
	})
}

// Lines reads a block whose lines need not start with an option's name.
func (a *Args) Lines(read func(line *Args)) {
	a.entered = true
	for _, d := range a.Block {
		line := NewArgs(d, a.report)
		line.title = a.title + ": " + d.Name
		if d.Inline && !slices.Contains(mayBeInline, d.Name) {
			line.Errorf(`the closing "}" cannot share this line`).
				Hint("write %q, %q and %q on three lines", a.String()+" {", d.String(), "}")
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

// mayBeInline lists the options that CoreDNS reads correctly with the closing brace on their line. With any other it
// takes the brace for an argument, so we refuse those too: a Corefile that we accept can be taken back to CoreDNS.
var mayBeInline = []string{
	"doh_method", "expire", "max_age", "max_concurrent", "max_connect_attempts", "max_fails", "max_idle_conns", "policy",
	"read_timeout", "source_address", "tls_servername", "rcode", "headless", "stacktrace",
}

// retired gives the way out for options that older CoreDNS releases had.
var retired = map[string]string{
	"kubernetes upstream":     "delete the line: outside names are now resolved through the server itself",
	"kubernetes resyncperiod": "delete the line: the watch needs no resync",
	"kubernetes cidrs":        "list the networks as zones on the kubernetes line instead",
	"kubernetes transfer":     "move it out of this block, as \"transfer {\", \"to ADDRESS\" and \"}\"",
	"file transfer":           "move it out of this block, as \"transfer {\", \"to ADDRESS\" and \"}\"",
	"auto transfer":           "move it out of this block, as \"transfer {\", \"to ADDRESS\" and \"}\"",
	"file no_reload":          `write "reload 0"`,
	"auto no_reload":          `write "reload 0"`,
}
