package autopath

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/textfile"
)

const (
	maxFile      = 1 << 20
	fileInterval = time.Second
	// maxDomains is what Kubernetes allows a pod. Each one can cost a query to an upstream.
	maxDomains = 32
)

// filePath is the search path in a resolv.conf file, which holds for all clients.
type filePath struct {
	domains plugin.Live[[]string]
}

func (f *filePath) SearchPath(q *pipeline.Query) []string { return f.domains.Load(q) }

func readFile(line *corefile.Args, source corefile.Source, path string) func(*plugin.Env) (plugin.SearchPathSource, error) {
	stamp := textfile.StampOf(path)
	first, err := readDomains(source, path)
	if err != nil {
		line.Errorf("%v", err)
	} else if len(first) == 0 {
		line.Warnf("has no effect, since %s has no search line", path)
	}
	return func(env *plugin.Env) (plugin.SearchPathSource, error) {
		f := new(filePath)
		f.domains.Store(first)
		env.Go(func(ctx context.Context) {
			textfile.Follow(ctx, path, stamp, fileInterval, func() {
				if fresh, err := readDomains(source, path); err != nil {
					env.Log.Errorf("Keeping the old search path: %v", err)
				} else {
					f.domains.Store(fresh)
				}
			})
		})
		return f, nil
	}
}

func readDomains(source corefile.Source, path string) (domains []string, err error) {
	text, err := source.Read(path, maxFile)
	if err != nil {
		return nil, err
	}
	config, err := dns.ClientConfigFromReader(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, word := range config.Search {
		if word[0] == '#' || word[0] == ';' {
			break
		}
		domain, err := dnsname.ParseZone(dns.Fqdn(word))
		if err != nil {
			return nil, fmt.Errorf("%s: the search domain %.80q is not a domain name", path, word)
		}
		if domains = append(domains, domain[0]); len(domains) > maxDomains {
			return nil, fmt.Errorf("%s has more than the limit of %d search domains", path, maxDomains)
		}
	}
	return domains, nil
}
