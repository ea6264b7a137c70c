// Package channel decides which release of which server a resource asks for, and carries a Corefile between releases
// of stock CoreDNS.
package channel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coredns/corefile-migration/migration"
	"k8s.io/apimachinery/pkg/util/version"
)

// The engines.
const (
	Keeldns = "keeldns"
	CoreDNS = "coredns"
)

// Default is the channel of a resource that names none.
const Default = "stable"

// Release is one version of one server.
type Release struct {
	Engine string `json:"name"`
	// Version has no leading v. It is empty for the keeldns that is running.
	Version string `json:"version,omitempty"`
	Image   string `json:"image,omitempty"`
}

// Channels are lists of releases, by name.
type Channels map[string][]Release

// Request is what a resource says. Every field but Engine may be empty.
type Request struct {
	Engine, Channel, Version string
	// OwnImage is the image of the keeldns that is running.
	OwnImage string
}

// Resolve chooses a release. A version beats the channel.
func (c Channels) Resolve(r Request) (release Release, err error) {
	switch {
	case r.Engine != Keeldns && r.Engine != CoreDNS:
		err = fmt.Errorf("engine %q is not known; use %s or %s", r.Engine, Keeldns, CoreDNS)
	case r.Version != "":
		release, err = c.exactly(r.Engine, r.Version)
	default:
		release, err = c.newest(r.Engine, cmp.Or(r.Channel, Default))
	}
	if err != nil {
		return Release{}, err
	}
	release.Image = cmp.Or(release.Image, release.usualImage(r.OwnImage))
	return release, nil
}

func (c Channels) exactly(engine, text string) (Release, error) {
	number, err := normalize(text)
	if err != nil {
		return Release{}, err
	}
	for _, name := range c.names() {
		if i := slices.IndexFunc(c[name], func(r Release) bool { return r.Engine == engine && r.Version == number }); i >= 0 {
			return c[name][i], nil
		}
	}
	if known := migration.ValidVersions(); engine == CoreDNS && !slices.Contains(known, number) {
		return Release{}, fmt.Errorf("version %s is no known release of CoreDNS (they run from %s to %s), and no channel lists it",
			number, known[0], known[len(known)-1])
	}
	return Release{Engine: engine, Version: number}, nil
}

func (c Channels) newest(engine, name string) (Release, error) {
	all, exists := c[name]
	if !exists {
		return Release{}, fmt.Errorf("there is no channel %q; use %s", name, strings.Join(c.names(), " or "))
	}
	releases := slices.DeleteFunc(slices.Clone(all), func(r Release) bool { return r.Engine != engine })
	switch {
	case len(releases) > 0:
		return slices.MaxFunc(releases, func(a, b Release) int { return compare(a.Version, b.Version) }), nil
	case engine == Keeldns: // Channels written for the kops operator know nothing of it.
		return Release{Engine: Keeldns}, nil
	}
	return Release{}, fmt.Errorf("channel %q lists no release of %s", name, engine)
}

func (c Channels) names() []string { return slices.Sorted(maps.Keys(c)) }

// normalize checks a version, and drops its v.
func normalize(text string) (string, error) {
	parsed, err := version.ParseSemantic(text)
	if err != nil {
		return "", fmt.Errorf("version %q is not of the form 1.2.3", text)
	}
	return parsed.String(), nil
}

// compare orders versions. What is not a version comes first.
func compare(a, b string) int {
	x, errX := version.ParseSemantic(a)
	y, errY := version.ParseSemantic(b)
	switch {
	case errX != nil && errY != nil:
		return 0
	case errX != nil || errY == nil && x.LessThan(y):
		return -1
	case errY != nil || y.LessThan(x):
		return 1
	}
	return 0
}
