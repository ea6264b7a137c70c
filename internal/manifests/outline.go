package manifests

import (
	"cmp"
	"io/fs"
	"maps"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
)

const configFolder = "/etc/coredns"

// Outline is what a Corefile means for its pod, and for those who test it. It is a best guess if the Corefile has errors.
type Outline struct {
	// Domain is the cluster's, without a final dot. It is empty if the Corefile does not tell.
	Domain string
	// Forwarded are the zones, other than the root, that go to other servers.
	Forwarded []string

	// A port is zero if nothing serves it to the kubelet.
	healthPort, readyPort, metricsPort int32
	// dnsPorts are those of the server blocks.
	dnsPorts []int32
	// domains are all of the cluster's zones.
	domains  dnsname.Zones
	lameduck time.Duration
}

// OutlineOf reads the Corefile among a ConfigMap's files.
func OutlineOf(files map[string]string) Outline {
	blocks, _ := parse(files)
	o := Outline{healthPort: portOf(blocks, "health", 8080), readyPort: portOf(blocks, "ready", 8181), metricsPort: portOf(blocks, "prometheus", 9153)}
	for _, block := range blocks {
		for _, text := range block.Keys {
			key, _ := corefile.ParseKey(text)
			o.dnsPorts = append(o.dnsPorts, cmp.Or(int32(key.Port), dnsPort))
		}
		for _, d := range block.Directives {
			switch d.Name {
			case "health":
				o.lameduck = max(o.lameduck, lameduckOf(d))
			case "kubernetes":
				o.noteDomain(d, block)
			case "forward":
				o.noteForward(d, block)
			}
		}
	}
	slices.Sort(o.Forwarded)
	o.Forwarded = slices.Compact(o.Forwarded)
	return o
}

func (o *Outline) noteDomain(kubernetes corefile.Directive, block corefile.Block) {
	zones := kubernetes.Args
	if len(zones) == 0 {
		zones = zonesOf(block)
	}
	for _, zone := range zones {
		o.domains = append(o.domains, dnsname.Canonical(zone))
		if o.Domain == "" && isDomain(zone) && !isReverse(zone) {
			o.Domain = strings.TrimSuffix(dnsname.Canonical(zone), ".")
		}
	}
}

func (o *Outline) noteForward(forward corefile.Directive, block corefile.Block) {
	zones := zonesOf(block)
	if len(forward.Args) > 0 && forward.Args[0] != "." {
		zones = forward.Args[:1]
	}
	for _, zone := range zones {
		if isDomain(zone) {
			o.Forwarded = append(o.Forwarded, dnsname.Canonical(zone))
		}
	}
}

func lameduckOf(health corefile.Directive) (lameduck time.Duration) {
	for _, option := range health.Block {
		if option.Name == "lameduck" && len(option.Args) == 1 {
			lameduck, _ = time.ParseDuration(option.Args[0])
		}
	}
	return lameduck
}

func portOf(blocks []corefile.Block, directive string, usual int32) int32 {
	for _, d := range directivesNamed(blocks, directive) {
		if len(d.Args) == 0 {
			return usual
		}
		host, text, _ := net.SplitHostPort(d.Args[0])
		if port, err := strconv.ParseUint(text, 10, 16); err == nil && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			return int32(port)
		}
	}
	return 0
}

func directivesNamed(blocks []corefile.Block, name string) (found []corefile.Directive) {
	for _, block := range blocks {
		for _, d := range block.Directives {
			if d.Name == name {
				found = append(found, d)
			}
		}
	}
	return found
}

func zonesOf(block corefile.Block) (zones []string) {
	for _, text := range block.Keys {
		if key, err := corefile.ParseKey(text); err == nil {
			zones = append(zones, key.Zones...)
		}
	}
	return zones
}

func parse(files map[string]string) ([]corefile.Block, *corefile.Report) {
	report := new(corefile.Report)
	return corefile.Parse(CorefileKey, files[CorefileKey], volume(files), report), report
}

// volume is the corefile.Source of a pod that has a ConfigMap's files. Files in other folders read as empty, since
// a patch may have mounted them.
type volume map[string]string

func besideCorefile(file string) bool { return path.Dir(file) == "." || path.Dir(file) == configFolder }

func (v volume) Read(file string, _ int) (string, error) {
	text, found := v[path.Base(file)]
	switch {
	case !besideCorefile(file):
		return "", nil
	case !found:
		return "", &fs.PathError{Op: "open", Path: file, Err: fs.ErrNotExist}
	}
	return text, nil
}

func (v volume) Glob(pattern string) (files []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if matches, _ := path.Match(path.Base(pattern), name); matches && besideCorefile(pattern) {
			files = append(files, path.Join(path.Dir(pattern), name))
		}
	}
	return files, nil
}

func (volume) Getenv(string) string { return "" }
