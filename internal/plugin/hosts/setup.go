package hosts

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/textfile"
)

// Directive returns the hosts directive.
func Directive() plugin.Directive {
	parsed := new(tables)
	return plugin.Directive{Name: name, Parse: func(s *plugin.Setup) plugin.Builder { return parse(s, parsed) }}
}

type config struct {
	store
	ttl    uint32
	reload time.Duration
	stamp  textfile.Stamp // Of the file as Parse read it.

	fallZones dnsname.Zones
	// fallOnType passes on queries of other types for listed names too.
	fallOnType bool
}

func parse(s *plugin.Setup, parsed *tables) plugin.Builder {
	line := s.Line()
	c := &config{store: store{source: s.Source, parsed: parsed, path: "/etc/hosts"}, ttl: 3600, reload: 5 * time.Second}
	named := line.More()
	if named {
		c.path = s.Path(line.Word(""))
	}
	c.zones = line.Zones(s.Zones)
	c.parseBlock(line)
	if c.fallZones == nil {
		if c.fallOnType {
			line.Errorf("fallthrough_unsupported needs fallthrough").Hint(`add a "fallthrough" line`)
		}
		c.warnOfHidden(s)
	}

	c.stamp = textfile.StampOf(c.path)
	warnings, err := c.load()
	for _, warning := range warnings {
		line.Warnf("%s", warning)
	}
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		if named {
			line.Warnf("%v", err)
		}
	} else if err != nil {
		line.Errorf("%v", err)
	}
	return c.build
}

func (c *config) parseBlock(line *corefile.Args) {
	options := corefile.Options{
		"ttl":                     func(option *corefile.Args) { c.ttl = uint32(option.Int("the TTL", 1, math.MaxUint16)) },
		"reload":                  func(option *corefile.Args) { c.reload = option.Duration("the interval", 0) },
		"no_reverse":              func(*corefile.Args) { c.noReverse = true },
		"fallthrough":             func(option *corefile.Args) { c.fallZones = option.Fallthrough() },
		"fallthrough_unsupported": func(*corefile.Args) { c.fallOnType = true },
	}
	line.Lines(func(entry *corefile.Args) {
		if read := options[entry.Name]; read != nil {
			read(entry)
			return
		}
		entry.Rest()
		c.inline = append(c.inline, entry.String())
		var problem *corefile.Problem
		if err := new(parser).line(entry.String()); c.fallZones != nil {
			problem = entry.Errorf("only options can follow fallthrough").Hint("move fallthrough below the entries")
		} else if err != nil {
			problem = entry.Warnf("%v", err)
		} else {
			return
		}
		if nearest := corefile.Nearest(entry.Name, slices.Sorted(maps.Keys(options))); nearest != "" {
			problem.Hint("did you mean %q?", nearest)
		}
	})
}

// warnOfHidden reports a later directive that gets no query for a whole zone of its own.
func (c *config) warnOfHidden(s *plugin.Setup) {
	for _, d := range s.Block.Directives {
		if !slices.Contains([]string{"k8s_external", "kubernetes", "file", "auto", "forward", "whoami"}, d.Name) {
			continue
		}
		for _, zone := range slices.Concat(s.Zones, d.Args) {
			if c.zones.Contain(dnsname.Canonical(zone)) {
				s.Line().Warnf("names that it does not list get SERVFAIL, and never reach %s", d.Name).Hint(`add "fallthrough" to its block`)
				return
			}
		}
	}
}

func (c *config) build(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
	entries := env.Metrics.Gauges("coredns_hosts_entries", "Address and PTR records from a hosts file and the Corefile.", "hostsfile")
	modified := env.Metrics.Gauges("coredns_hosts_reload_timestamp_seconds", "When the hosts file that was read last had been written.").WithLabelValues()
	measure := func() {
		t := c.table.Peek()
		entries.WithLabelValues(strings.ToValidUTF8(c.path, "?")).Set(float64(len(t.byName) + len(t.byAddress)))
		if info, err := os.Stat(c.path); err == nil {
			modified.Set(float64(info.ModTime().UnixNano()) / 1e9)
		}
	}
	reload := func() {
		warnings, err := c.load()
		for _, warning := range warnings {
			env.Log.Warningf("%s", warning)
		}
		if err != nil {
			env.Log.Errorf("Still serving the old entries: %v", err)
			return
		}
		measure()
	}
	measure()
	if c.reload > 0 {
		env.WhenServing(func(ctx context.Context) { textfile.Follow(ctx, c.path, c.stamp, c.reload, reload) })
	}
	return &stage{c, next}, nil
}
