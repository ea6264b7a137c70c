package facts

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/ask"
	"github.com/keeldns/keeldns/internal/check"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/node"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/textfile"
)

// imageFiles is the only folder that the images of keeldns and CoreDNS bring along.
const imageFiles = "/etc/ssl/"

// Config is what a workload's next pod would start with.
type Config struct {
	*survey.Files
	// Changed is when any of the ConfigMaps was last written.
	Changed time.Time
	// Verdict is keeldns's, whichever server the workload runs. It is empty if anything is Missing.
	Verdict check.Result
	Blocks  []Block
}

// Block is a server block, as far as it serves plain DNS.
type Block struct {
	corefile.Block
	Zones dnsname.Zones
	Ports []uint16
}

func readConfigs(ctx context.Context, client *kube.Client, dns *survey.DNS) map[*survey.Workload]Try[*Config] {
	configs := map[*survey.Workload]Try[*Config]{}
	for _, w := range dns.Workloads {
		if files, err := survey.ReadFiles(ctx, client, w.Namespace, &w.Template.Spec); err != nil {
			configs[w] = Try[*Config]{Err: err}
		} else {
			configs[w] = try(ConfigOf(dns, w, files))
		}
	}
	return configs
}

// ConfigOf reads a workload's Corefile from among its files.
func ConfigOf(dns *survey.DNS, w *survey.Workload, files *survey.Files) (*Config, error) {
	c := &Config{Files: files}
	if len(files.Missing) > 0 {
		return c, nil
	}
	if _, found := files.ByPath[files.Corefile]; !found {
		return nil, fmt.Errorf("no ConfigMap gives it a Corefile at %s", files.Corefile)
	}
	container := check.Container{
		Corefile: files.Corefile, Files: map[string]string{}, WorkingDir: w.Container.WorkingDir, Env: files.Env, Port: defaultPort(w.Program),
		Hides: func(path string) bool { return files.Hides(path) || strings.HasPrefix(path, imageFiles) },
		HidesVariable: func(name string) bool {
			fromKubelet := name == "HOSTNAME" || strings.Contains(name, "_SERVICE_") || strings.Contains(name, "_PORT")
			return fromKubelet || len(w.Container.EnvFrom) > 0 || slices.Contains(files.OpaqueEnv, name)
		},
	}
	for path, file := range files.ByPath {
		text, err := textfile.Decode(strings.NewReader(file.Text), path, corefile.MaxSize)
		if err == nil && path == files.Corefile && w.Agent && len(w.LocalIPs) > 0 {
			text, err = node.Preview(path, text, w.LocalIPs, centralAddress(dns, w))
		}
		if err != nil && path == files.Corefile {
			c.Verdict.Problems = []check.Problem{{File: path, Severity: check.Error, Cause: err.Error()}}
			return c, nil
		}
		if container.Files[path] = text; lastChange(file.Meta).After(c.Changed) {
			c.Changed = lastChange(file.Meta)
		}
	}
	var blocks []corefile.Block
	blocks, c.Verdict = container.Check()
	for _, syntax := range blocks {
		block := Block{Block: syntax}
		for _, text := range syntax.Keys {
			if key, err := corefile.ParseKey(text); err == nil && key.Scheme == "dns" {
				block.Zones, block.Ports = append(block.Zones, key.Zones...), append(block.Ports, cmp.Or(key.Port, container.Port))
			}
		}
		if len(block.Zones) > 0 {
			c.Blocks = append(c.Blocks, block)
		}
	}
	return c, nil
}

func defaultPort(p survey.Program) uint16 {
	for _, flag := range []string{"dns.port", "p"} {
		text, _ := p.Flag(flag)
		if port, err := strconv.ParseUint(text, 10, 16); err == nil {
			return uint16(port)
		}
	}
	return survey.Port
}

// centralAddress is where an agent forwards to, or a stand-in.
func centralAddress(dns *survey.DNS, agent *survey.Workload) netip.Addr {
	name, _ := agent.Flag("upstreamsvc")
	for _, s := range dns.Services {
		if s.Namespace == agent.Namespace && s.Name == cmp.Or(name, "kube-dns") {
			name = s.Spec.ClusterIP
			break
		}
	}
	address, _ := netip.ParseAddr(name)
	return cmp.Or(address, netip.MustParseAddr("192.0.2.53"))
}

// Lines gives a block's directives of one name.
func (b Block) Lines(name string) (lines []corefile.Directive) {
	for _, d := range b.Directives {
		if d.Name == name {
			lines = append(lines, d)
		}
	}
	return lines
}

// Has says whether the block has any of the directives.
func (b Block) Has(names ...string) bool {
	return slices.ContainsFunc(b.Directives, func(d corefile.Directive) bool { return slices.Contains(names, d.Name) })
}

// Option gives the arguments of a directive's option.
func Option(d corefile.Directive, name string) (args []string, set bool) {
	for _, option := range d.Block {
		if option.Name == name {
			return option.Args, true
		}
	}
	return nil, false
}

// Watcher is a kubernetes directive.
type Watcher struct {
	corefile.Directive
	In Block
	// Domains leave out the reverse zones.
	Domains []string
}

// Watchers gives the kubernetes directives that serve names.
func (c *Config) Watchers() (watchers []Watcher) {
	for _, block := range c.Blocks {
		for _, d := range block.Lines("kubernetes") {
			zones := block.Zones
			if len(d.Args) > 0 {
				zones = nil
			}
			for _, arg := range d.Args {
				parsed, _ := dnsname.ParseZone(arg) // The servers pass over what is no zone.
				zones = append(zones, parsed...)
			}
			w := Watcher{Directive: d, In: block}
			for _, zone := range zones {
				if !strings.HasSuffix(zone, ".arpa.") {
					w.Domains = append(w.Domains, zone)
				}
			}
			if len(w.Domains) > 0 {
				watchers = append(watchers, w)
			}
		}
	}
	return watchers
}

// Forward is a forward directive.
type Forward struct {
	corefile.Directive
	In Block
	// Zone is the one whose names it gets, or the first of several.
	Zone string
	// Addresses are those of its upstreams that are written out, and use plain DNS.
	Addresses []netip.AddrPort
}

// Forwards gives the forward directives.
func (c *Config) Forwards() (forwards []Forward) {
	for _, block := range c.Blocks {
		for _, d := range block.Lines("forward") {
			if len(d.Args) < 2 {
				continue
			}
			f := Forward{Directive: d, In: block, Zone: block.Zones[0]}
			if from, err := dnsname.ParseZone(d.Args[0]); err == nil && len(from) > 0 && block.Zones.Contain(from[0]) {
				f.Zone = from[0]
			}
			for _, word := range d.Args[1:] {
				if address, ok := ask.ParseAddress(strings.TrimPrefix(word, "dns://")); ok {
					f.Addresses = append(f.Addresses, address)
				}
			}
			forwards = append(forwards, f)
		}
	}
	return forwards
}

// metricsPort is where the Corefile has the metrics served, or zero.
func (c *Config) metricsPort() uint16 {
	for _, block := range c.Blocks {
		for _, d := range block.Lines("prometheus") {
			if len(d.Args) == 0 {
				return usualMetricsPort
			}
			_, text, _ := net.SplitHostPort(d.Args[0])
			if port, err := strconv.ParseUint(text, 10, 16); err == nil {
				return uint16(port)
			}
		}
	}
	return 0
}
