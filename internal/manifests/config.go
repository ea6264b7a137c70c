package manifests

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/ask"
	"github.com/keeldns/keeldns/internal/channel"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/textfile"
)

// Keys of the ConfigMap that keep an earlier Corefile for people to read. No pod gets them.
const (
	// BackupKey is also where kubeadm leaves the text that it has migrated.
	BackupKey = "Corefile-backup"
	// RefusedSuffix is added to the key of a file that was set aside.
	RefusedSuffix = "-refused"
)

// DefaultDomain is the cluster's unless something says otherwise.
const DefaultDomain = "cluster.local"

//go:embed default.Corefile
var defaultCorefile string

// These two are replaced as text, since the directive "template" has placeholders of the same look.
var (
	domainPlaceholder  = regexp.MustCompile(`\{\{\s*\.DNSDomain\s*\}\}`)
	addressPlaceholder = regexp.MustCompile(`\{\{\s*\.DNSIP\s*\}\}`)
)

func (d *DNS) addConfig(s *settings) (err error) {
	d.ConfigMap = &corev1.ConfigMap{TypeMeta: kind("v1", "ConfigMap"), ObjectMeta: named(Name), Data: map[string]string{}}
	if live := s.cluster.Config; live != nil {
		maps.Copy(d.ConfigMap.Data, live.Data)
		d.ConfigMap.BinaryData = maps.Clone(live.BinaryData)
		maps.DeleteFunc(d.ConfigMap.Data, func(key, _ string) bool { return key == BackupKey || strings.HasSuffix(key, RefusedSuffix) })
	}
	files := d.ConfigMap.Data
	d.DNSDomain = strings.TrimSuffix(cmp.Or(s.DNSDomain, s.cluster.DNSDomain, OutlineOf(files).Domain, DefaultDomain), ".")
	if d.Source, err = s.source(d.DNSDomain); err != nil {
		return err
	}
	// CoreDNS itself is less forgiving of how a file was saved.
	if files[CorefileKey], err = textfile.Decode(strings.NewReader(d.Source), "the Corefile", corefile.MaxSize); err != nil {
		return err
	}
	if s.DNSDomain == "" && s.cluster.DNSDomain == "" {
		d.DNSDomain = cmp.Or(OutlineOf(files).Domain, d.DNSDomain)
	}
	files[CorefileKey], err = s.edit(files, d.DNSDomain)
	return err
}

func (s *settings) source(domain string) (string, error) {
	live := s.cluster.Config
	if s.Corefile != "" || live == nil {
		text := domainPlaceholder.ReplaceAllLiteralString(cmp.Or(s.Corefile, defaultCorefile), domain)
		return addressPlaceholder.ReplaceAllLiteralString(text, s.dnsIP.String()), nil
	}
	if s.version == "" || s.cluster.ConfigVersion == "" {
		return live.Data[CorefileKey], nil
	}
	return channel.Migrate(live.Data[CorefileKey], s.cluster.ConfigVersion, s.version)
}

// edit works upstreams, reverseCIDRs and stubDomains into the Corefile. Every line keeps its number, so that errors point
// at what people wrote, and to edit the result again changes nothing.
func (s *settings) edit(files map[string]string, domain string) (string, error) {
	blocks, report := parse(files)
	if report.Failed() { // Check tells of it.
		return files[CorefileKey], nil
	}
	lines := strings.Split(files[CorefileKey], "\n")
	if len(s.Upstreams) > 0 {
		servers, err := s.serverList(s.Upstreams)
		if err != nil {
			return "", fmt.Errorf("spec.upstreams: %w", err)
		}
		if !setArgs(lines, rootForwards(blocks), func([]string) []string { return append([]string{"."}, servers...) }) {
			return "", errors.New(`spec.upstreams: the Corefile itself has no "forward ." line in a server block for "."`)
		}
	}
	if len(s.ReverseCIDRs) > 0 {
		for _, text := range s.ReverseCIDRs {
			if _, err := netip.ParsePrefix(text); err != nil {
				return "", fmt.Errorf("spec.reverseCIDRs: %q is not a range such as 10.96.0.0/12", text)
			}
		}
		withRanges := func(zones []string) []string {
			if zones = slices.DeleteFunc(zones, isReverse); len(zones) == 0 {
				zones = []string{domain}
			}
			return append(zones, s.ReverseCIDRs...)
		}
		if !setArgs(lines, directivesNamed(blocks, "kubernetes"), withRanges) {
			return "", errors.New(`spec.reverseCIDRs: the Corefile itself has no "kubernetes" line`)
		}
	}
	return s.addStubDomains(strings.Join(lines, "\n"), domain)
}

func (s *settings) addStubDomains(text, clusterDomain string) (string, error) {
	for _, domain := range slices.Sorted(maps.Keys(s.StubDomains)) {
		if !isDomain(domain) {
			return "", fmt.Errorf("spec.stubDomains: %q is not a domain name", domain)
		}
		if dnsname.Canonical(domain) == dnsname.Canonical(clusterDomain) {
			return "", fmt.Errorf("spec.stubDomains: %s would hide the cluster's own names", domain)
		}
		servers, err := s.serverList(s.StubDomains[domain])
		if err != nil {
			return "", fmt.Errorf("spec.stubDomains: %s: %w", domain, err)
		}
		block := fmt.Sprintf("\n%s:53 {\n    errors\n    cache 30\n    forward . %s\n}\n", domain, strings.Join(servers, " "))
		if !strings.Contains(text, block) {
			text = strings.TrimSuffix(text, "\n") + block
		}
	}
	return text, nil
}

// serverList lets nothing but addresses into a Corefile.
func (s *settings) serverList(texts []string) (servers []string, err error) {
	if len(texts) == 0 {
		return nil, errors.New("there is no server")
	}
	for _, text := range texts {
		server, ok := ask.ParseAddress(text)
		address := server.Addr()
		if !ok || server.Port() == 0 || address.Zone() != "" {
			return nil, fmt.Errorf("%q is neither IP nor IP:PORT", text)
		}
		if address == s.dnsIP {
			return nil, fmt.Errorf("%s is the cluster's own DNS, so queries would go round in a loop", text)
		}
	}
	return texts, nil
}

// rootForwards gives, for each server block of the root zone, the first line that forwards everything.
func rootForwards(blocks []corefile.Block) (found []corefile.Directive) {
	for _, block := range blocks {
		i := slices.IndexFunc(block.Directives, func(d corefile.Directive) bool {
			return d.Name == "forward" && len(d.Args) > 0 && d.Args[0] == "."
		})
		if i >= 0 && slices.Contains(zonesOf(block), ".") {
			found = append(found, block.Directives[i])
		}
	}
	return found
}

// setArgs rewrites the arguments of those directives that have a line of the Corefile to themselves.
func setArgs(lines []string, directives []corefile.Directive, change func(args []string) []string) (done bool) {
	for _, d := range directives {
		if d.File != CorefileKey {
			continue
		}
		line := lines[d.Line-1]
		words := strings.Fields(line)
		if len(words) == 0 || words[0] != d.Name {
			continue
		}
		end := slices.IndexFunc(words, func(word string) bool { return word == "{" || word == "}" || word[0] == '#' })
		if end < 0 {
			end = len(words)
		}
		indent, _, _ := strings.Cut(line, d.Name)
		lines[d.Line-1] = indent + strings.Join(slices.Concat(words[:1], change(slices.Clone(words[1:end])), words[end:]), " ")
		done = true
	}
	return done
}

func isReverse(zone string) bool {
	zones, err := dnsname.ParseZone(zone)
	return err == nil && dnsname.IsReverse(zones[0])
}
