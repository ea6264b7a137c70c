package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/ask"
	"github.com/keeldns/keeldns/internal/corefile"
)

// The keys of the kube-dns ConfigMap that count, which are files in its folder.
const (
	stubDomainsKey = "stubDomains"
	upstreamsKey   = "upstreamNameservers"

	maxConfigMap = 1 << 20
	maxUpstreams = 3
)

// kubeDNS is what the kube-dns ConfigMap says.
type kubeDNS struct {
	stubDomains map[string][]string
	upstreams   []string
}

// domainName admits nothing that means something in a Corefile.
var domainName = regexp.MustCompile(`^(?i)([a-z0-9_-]+\.)*[a-z0-9_-]+\.?$`)

func readKubeDNS(source corefile.Source, folder string) (config kubeDNS, err error) {
	if folder == "" {
		return config, nil
	}
	path := filepath.Join(folder, stubDomainsKey)
	if config.stubDomains, err = readJSON(source, path, `{"corp.example": ["10.0.0.53"]}`, checkStubDomains); err != nil {
		return config, err
	}
	config.upstreams, err = readJSON(source, filepath.Join(folder, upstreamsKey), `["10.0.0.53"]`, checkUpstreams)
	return config, err
}

// readJSON takes a file that is missing or blank for the zero value.
func readJSON[T any](source corefile.Source, path, example string, check func(T) error) (value T, err error) {
	text, err := source.Read(path, maxConfigMap)
	if errors.Is(err, fs.ErrNotExist) || err == nil && strings.TrimSpace(text) == "" {
		return value, nil
	} else if err != nil {
		return value, err
	}
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return value, fmt.Errorf("%s is not JSON of the form %s: %w", path, example, err)
	}
	if err := check(value); err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func checkStubDomains(stubs map[string][]string) error {
	for _, domain := range slices.Sorted(maps.Keys(stubs)) {
		if !domainName.MatchString(domain) {
			return fmt.Errorf("%q is not a domain name", domain)
		}
		if len(stubs[domain]) == 0 {
			return fmt.Errorf("%s has no server", domain)
		}
		for _, server := range stubs[domain] {
			if !isAddress(server) && !domainName.MatchString(server) {
				return fmt.Errorf("the server %q of %s is not IP, IP:PORT or a host name", server, domain)
			}
		}
	}
	return nil
}

func checkUpstreams(servers []string) error {
	if len(servers) > maxUpstreams {
		return fmt.Errorf("%d servers are more than the limit of %d", len(servers), maxUpstreams)
	}
	for _, server := range servers {
		if !isAddress(server) {
			return fmt.Errorf("%q is not IP or IP:PORT", server)
		}
	}
	return nil
}

// isAddress refuses an IPv6 zone, which may hold any text.
func isAddress(text string) bool {
	address, ok := ask.ParseAddress(text)
	return ok && address.Port() != 0 && !strings.Contains(text, "%")
}
