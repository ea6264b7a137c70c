package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/directives"
	"github.com/keeldns/keeldns/internal/textfile"
)

const followEvery = time.Second

// source gives the server its Corefile, rendered afresh at each read. Other files and variables pass through.
type source struct {
	corefile.Source
	options  *Options
	problems *problems

	mu       sync.Mutex
	lastGood kubeDNS
	served   string // What the server last read.
}

// Read implements corefile.Source.
func (s *source) Read(path string, limit int) (text string, err error) {
	if path != s.options.Corefile {
		return s.Source.Read(path, limit)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.served, err = s.render()
	return s.served, err
}

func (s *source) changed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	text, _ := s.render() // A failure is a change too, which the reload reports.
	return text != s.served
}

func (s *source) render() (string, error) {
	if s.options.Watch {
		return s.Source.Read(s.options.Corefile, corefile.MaxSize)
	}
	path, template, err := s.readTemplate()
	if err != nil {
		return "", err
	}
	v := values{addresses: s.options.Addresses, port: s.options.Port, bindAsTemplate: !s.options.OwnsLink, central: s.central, kubeDNS: s.lastGood}
	before, err := v.render(path, template)
	if err != nil {
		return "", err
	}
	text := before
	if v.kubeDNS, err = readKubeDNS(s.Source, s.options.KubeDNS); err == nil {
		text, err = v.render(path, template)
	}
	// A stub domain may clash with the template. That must not keep the agent from starting.
	if err == nil && text != before && s.check(before) == nil {
		err = s.check(text)
	}
	if err != nil {
		s.problems.report(configProblem, fmt.Errorf("passing over the kube-dns ConfigMap in %s: %w", s.options.KubeDNS, err))
		return before, nil
	}
	s.problems.report(configProblem, nil)
	s.lastGood = v.kubeDNS
	return text, nil
}

func (s *source) readTemplate() (path, text string, err error) {
	for _, path = range []string{s.options.Template, s.options.Corefile} {
		if text, err = s.Source.Read(path, corefile.MaxSize); !errors.Is(err, fs.ErrNotExist) && (err != nil || text != "") {
			return path, text, err
		}
	}
	return "", "", fmt.Errorf("there is no template at %s, and no Corefile at %s", s.options.Template, s.options.Corefile)
}

func (s *source) central() (netip.Addr, error) {
	address, err := serviceAddress(s.options.Upstream, s.Getenv)
	if err == nil && s.options.OwnsLink && slices.Contains(s.options.Addresses, address) {
		err = fmt.Errorf("%s is in both -upstreamsvc and -localip, so the agent would forward to itself", address)
	}
	return address, err
}

func (s *source) check(text string) error {
	_, report := directives.Loader(s.Source, s.options.Port).Load(s.options.Corefile, text)
	return report.Err()
}

// follow calls reload whenever the rendered Corefile is no longer what the server has read, until ctx ends.
func (s *source) follow(ctx context.Context, reload func()) {
	var (
		followers sync.WaitGroup
		turn      sync.Mutex // A ConfigMap's files change together, and need one reload.
	)
	o := s.options
	for _, path := range []string{o.Template, o.Corefile, filepath.Join(o.KubeDNS, stubDomainsKey), filepath.Join(o.KubeDNS, upstreamsKey)} {
		followers.Go(func() {
			// Starting from no stamp catches a change since the server's first read.
			textfile.Follow(ctx, path, textfile.Stamp{}, followEvery, func() {
				turn.Lock()
				defer turn.Unlock()
				if s.changed() {
					reload()
				}
			})
		})
	}
	followers.Wait()
}
