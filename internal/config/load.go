// Package config checks a Corefile against a table of directives, and builds pipelines from the result.
package config

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Loader reads Corefiles.
type Loader struct {
	// Directives are those that a Corefile may use, in the order of the pipeline.
	Directives []plugin.Directive
	// Explain, if not nil, reports a line whose directive is not in the table.
	Explain func(d corefile.Directive, report *corefile.Report)
	Source  corefile.Source
	// Port is for keys that name none.
	Port uint16
}

// Config is a checked Corefile.
type Config struct {
	Blocks []*Block
}

// Block is a checked server block.
type Block struct {
	corefile.Block
	// Keys all have their port.
	Keys     []corefile.Key
	Settings plugin.Settings

	stages []stage
}

type stage struct {
	corefile.Pos
	name  string
	rule  pipeline.Rule
	build plugin.Builder
}

// Load checks a Corefile's text. It opens no socket. The Config can be built unless the report has Failed.
func (l Loader) Load(path, text string) (*Config, *corefile.Report) {
	report := new(corefile.Report)
	return l.Check(path, corefile.Parse(path, text, l.Source, report), report), report
}

// Check is the second half of Load, for server blocks that have been parsed.
func (l Loader) Check(path string, blocks []corefile.Block, report *corefile.Report) *Config {
	config := new(Config)
	for _, syntax := range blocks {
		if !l.isStrayDirective(syntax, report) {
			config.Blocks = append(config.Blocks, l.checkBlock(syntax, report))
		}
	}
	if len(blocks) == 0 && !report.Failed() {
		report.Warnf(corefile.Pos{File: path}, "there is no server block, so the server would not start with this file alone").
			Hint(`add one, such as ".:53 {"`)
	}
	config.checkListeners(report)
	return config
}

func (l Loader) knows(name string) bool {
	return slices.ContainsFunc(l.Directives, func(known plugin.Directive) bool { return known.Name == name })
}

// isStrayDirective reports a directive outside any server block, where its words are read as zones. That is only a
// warning if it makes a valid server block, since CoreDNS starts with it.
func (l Loader) isStrayDirective(syntax corefile.Block, report *corefile.Report) bool {
	name := syntax.Keys[0]
	if !l.knows(name) || name == "local" { // Which is a zone, too.
		return false
	}
	broken := slices.ContainsFunc(syntax.Directives, func(d corefile.Directive) bool { return !l.knows(d.Name) }) ||
		slices.ContainsFunc(syntax.Keys, func(text string) bool {
			_, err := corefile.ParseKey(text)
			return err != nil
		})
	problemf := report.Warnf
	if broken {
		problemf = report.Errorf
	}
	problemf(syntax.Pos, "%s stands outside any server block, so it is read as a zone", name).
		Hint(`move it between the braces of one, such as ".:53 {"`)
	return broken
}

func (l Loader) checkBlock(syntax corefile.Block, report *corefile.Report) *Block {
	block := &Block{Block: syntax}
	var (
		zones dnsname.Zones
		ports []uint16
		seen  = map[string]bool{}
	)
	for _, text := range syntax.Keys {
		if key, ok := l.checkKey(syntax.Pos, text, report); ok {
			block.Keys, ports = append(block.Keys, key), append(ports, key.Port)
			for _, zone := range key.Zones {
				if !seen[zone] {
					seen[zone], zones = true, append(zones, zone)
				}
			}
		}
	}
	if len(zones) == 0 {
		zones = dnsname.Zones{"."} // The key has its error; the directives are still worth checking.
	}
	lines := map[string][]*corefile.Args{}
	for _, d := range syntax.Directives {
		switch {
		case l.knows(d.Name):
			lines[d.Name] = append(lines[d.Name], corefile.NewArgs(d, report))
		case l.Explain != nil && !report.Full():
			l.Explain(d, report)
		default:
			report.Errorf(d.Pos, "unknown directive %q", d.Name)
		}
	}
	for _, directive := range l.Directives {
		used := lines[directive.Name]
		if len(used) == 0 {
			continue
		}
		if !directive.Repeats {
			for _, again := range used[1:] {
				again.Errorf("can stand only once in a server block, and is already at %s", used[0].Pos).Hint("merge the two")
			}
			used = used[:1]
		}
		build := directive.Parse(&plugin.Setup{Lines: used, Block: &block.Block, Zones: zones, Ports: ports, Settings: &block.Settings, Source: l.Source})
		for _, line := range used {
			line.Close()
		}
		if build != nil {
			rule := pipeline.RuleOf(used[0].Directive)
			if len(used) > 1 { // Only the stage can tell which of its lines is at work.
				rule.Text = fmt.Sprintf("%s (one of %d lines)", directive.Name, len(used))
			}
			block.stages = append(block.stages, stage{used[0].Pos, directive.Name, rule, build})
		}
	}
	return block
}

func (l Loader) checkKey(at corefile.Pos, text string, report *corefile.Report) (corefile.Key, bool) {
	key, err := corefile.ParseKey(text)
	switch {
	case err != nil:
		report.Errorf(at, "%v", err).Hint("a server block starts with [SCHEME://]ZONE[:PORT]")
		return key, false
	case key.Scheme != "dns" && key.Scheme != "tls":
		report.Errorf(at, "serving %s:// is not supported", key.Scheme).Hint("use dns:// or tls://")
		return key, false
	case !key.HasPort && key.Scheme == "tls":
		key.Port = 853
	case !key.HasPort:
		key.Port = l.Port
	}
	if zone := strings.TrimSuffix(key.Zones[0], "."); net.ParseIP(strings.Trim(zone, "[]")) != nil {
		report.Warnf(at, "%s is read as a zone, and not as an address to listen on", zone).Hint(`write "." in its place, and the address on a bind line`)
	}
	return key, true
}
