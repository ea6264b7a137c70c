// Package auto serves the master files in a folder, as they come and go.
package auto

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/zone"
)

const name = "auto"

// Directive returns the auto directive.
func Directive() plugin.Directive {
	parsed := new(zone.Parsed)
	return plugin.Directive{Name: name, Repeats: true, Parse: func(s *plugin.Setup) plugin.Builder { return parse(s, parsed) }}
}

type config struct {
	folder
	zone.Options
	files map[string]*zone.File // By origin, as Parse found them.
	told  []string              // The warnings that Parse gave.
}

func parse(s *plugin.Setup, parsed *zone.Parsed) plugin.Builder {
	c := &config{
		folder:  folder{source: s.Source, pattern: regexp.MustCompile(`db\.(.*)`), template: "${1}"},
		Options: zone.DefaultOptions(parsed),
		files:   map[string]*zone.File{},
	}
	readers, failed := c.Readers(), false
	readers["directory"] = func(option *corefile.Args) {
		if c.path != "" {
			option.Warnf("replaces %s, since a server block serves one folder", c.path).Hint("move one to a server block of its own")
		}
		if c.path = s.Path(option.Word("the folder")); option.More() {
			if c.pattern = option.Regexp("the pattern"); c.pattern.NumSubexp() == 0 {
				option.Errorf("the pattern has no group").Hint(`put the part that names the zone in parentheses, as in db\.(.*)`)
			}
			c.template = strings.ReplaceAll(option.Word("the template for the origin"), "{", "${")
		}
		failed = failed || option.Failed()
	}
	var line *corefile.Args
	for _, line = range s.Lines {
		zones := line.Zones(s.Zones)
		if c.scope != nil && !slices.Equal(c.scope, zones) {
			line.Warnf("its zones replace those of the line before").Hint("put all the zones on one line")
		}
		c.scope = zones
		line.Options(readers)
	}
	if failed {
		return nil
	}
	if c.path == "" {
		line.Warnf("there is no folder to serve").Hint(`add a "directory PATH" line to its block`)
		return nil
	}
	c.load(line)
	return c.build
}

// load reads the zones. A wrong one is no error, since it must not keep the others from being served.
func (c *config) load(line *corefile.Args) {
	paths, warnings, err := c.list()
	c.told = slices.Clone(warnings)
	if err != nil {
		line.Errorf("%v", err)
	} else if len(paths) == 0 {
		line.Warnf("%s has no file for these zones whose name matches %s", c.path, c.pattern)
	}
	for _, origin := range slices.Sorted(maps.Keys(paths)) {
		c.files[origin] = zone.NewFile(c.source, origin, c.Options)
		more, err := c.files[origin].Read(paths[origin])
		if warnings = append(warnings, more...); err != nil {
			line.Warnf("the zone %s is not served: %v", origin, err)
		}
	}
	for _, warning := range warnings {
		line.Warnf("%s", warning)
	}
}

func (c *config) build(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
	server := zone.NewServer(name, env, c.scope, c.Fallthrough, next)
	for _, f := range c.files {
		if f.Zone() != nil {
			server.Add(f)
		}
	}
	w := &watcher{config: c, server: server, log: env.Log, current: maps.Clone(c.files), told: c.told}
	zone.Every(env, c.Reload, w.look)
	return server, nil
}

// watcher keeps a Server in step with the folder.
type watcher struct {
	*config
	server  *zone.Server
	log     logging.Logger
	current map[string]*zone.File
	told    []string // The warnings of the last look.
}

func (w *watcher) look() {
	paths, warnings, err := w.list()
	if err != nil {
		w.log.Errorf("The zones stay as they were: %v", err)
		return
	}
	for _, warning := range warnings {
		if !slices.Contains(w.told, warning) {
			w.log.Warningf("%s", warning)
		}
	}
	w.told = warnings
	for origin, path := range paths {
		if w.current[origin] == nil {
			w.current[origin] = zone.NewFile(w.source, origin, w.Options)
		}
		w.server.Refresh(w.current[origin], path)
	}
	for origin, f := range w.current {
		if paths[origin] != "" {
			continue
		}
		// A folder that could not be read looks empty, which is no reason to drop its zones.
		if _, err := os.Stat(f.Path()); errors.Is(err, fs.ErrNotExist) {
			delete(w.current, origin)
			w.server.Remove(origin)
			w.log.Infof("Dropped zone %s, since %s is gone", origin, f.Path())
		}
	}
}
