package auto

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
)

// The limits on a walk end one that starts at the wrong place, or follows a loop of links.
const (
	maxDepth   = 8
	maxEntries = 100_000
)

// folder says which files hold which zones.
type folder struct {
	source   corefile.Source
	path     string
	pattern  *regexp.Regexp
	template string
	scope    dnsname.Zones
}

// list returns the path of each zone that has names in scope.
func (f *folder) list() (paths map[string]string, warnings []string, err error) {
	w := walk{source: f.source}
	if err := w.visit(f.path, 0); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", f.path, err)
	}
	paths = map[string]string{}
	for _, path := range w.files {
		base := filepath.Base(path)
		groups := f.pattern.FindStringSubmatchIndex(base)
		if groups == nil {
			continue
		}
		zones, err := dnsname.ParseZone(string(f.pattern.ExpandString(nil, f.template, base, groups)))
		switch {
		case err != nil:
			warnings = append(warnings, fmt.Sprintf("%s is skipped: %v", path, err))
		case paths[zones[0]] != "":
			warnings = append(warnings, fmt.Sprintf("%s is skipped: the zone %s is already in %s", path, zones[0], paths[zones[0]]))
		case f.scope.Contain(zones[0]) || slices.ContainsFunc(f.scope, zones.Contain):
			paths[zones[0]] = path
		}
	}
	return paths, warnings, nil
}

// walk gathers the files below a folder, in the order of their paths.
type walk struct {
	source  corefile.Source
	files   []string
	entries int
}

func (w *walk) visit(path string, depth int) error {
	// Glob finds nothing in what is not a folder.
	inside, err := w.source.Glob(filepath.Join(corefile.Literal(path), "*"))
	if err != nil {
		return err
	}
	if w.entries += len(inside); w.entries > maxEntries {
		return fmt.Errorf("it holds more than the limit of %d files", maxEntries)
	}
	if len(inside) == 0 && depth > 0 {
		w.files = append(w.files, path)
	}
	for _, entry := range inside {
		// A ConfigMap volume keeps a second copy of each file, in folders whose names start with two dots.
		if depth < maxDepth && !strings.HasPrefix(filepath.Base(entry), "..") {
			if err := w.visit(entry, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
