// Package file serves zones from master files.
package file

import (
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/zone"
)

const name = "file"

// Directive returns the file directive.
func Directive() plugin.Directive {
	parsed := new(zone.Parsed)
	return plugin.Directive{Name: name, Repeats: true, Parse: func(s *plugin.Setup) plugin.Builder { return parse(s, parsed) }}
}

// served is one zone of one line.
type served struct {
	*zone.File
	zone.Options
}

func parse(s *plugin.Setup, parsed *zone.Parsed) plugin.Builder {
	var (
		zones     = map[string]served{}
		rules     = map[string]pipeline.Rule{}
		fallZones dnsname.Zones
	)
	for _, line := range s.Lines {
		path, origins, options := s.Path(line.Word("the zone file")), line.Zones(s.Zones), zone.DefaultOptions(parsed)
		line.Options(options.Readers())
		fallZones = append(fallZones, options.Fallthrough...)
		for _, origin := range origins {
			if line.Failed() {
				break
			}
			if earlier, twice := zones[origin]; twice && earlier.Path() != path {
				line.Warnf("%s replaces %s as the zone %s", path, earlier.Path(), origin).Hint("name each file's zone after the file")
			}
			f := zone.NewFile(s.Source, origin, options)
			zones[origin], rules[origin] = served{f, options}, pipeline.RuleOf(line.Directive)
			warnings, err := f.Read(path)
			for _, warning := range warnings {
				line.Warnf("%s", warning)
			}
			if zone.Unreadable(err) && options.Reload > 0 {
				line.Warnf("%v", err).Hint("queries for its zone get SERVFAIL until it can be read")
			} else if err != nil {
				line.Errorf("%v", err)
			}
		}
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		server := zone.NewServer(name, env, dnsname.Zones{"."}, fallZones, next)
		server.Rules = rules
		for _, z := range zones {
			server.Add(z.File)
			zone.Every(env, z.Reload, func() { server.Refresh(z.File, z.Path()) })
		}
		return server, nil
	}
}
