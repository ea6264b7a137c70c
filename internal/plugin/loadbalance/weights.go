package loadbalance

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

const maxWeightFile = 16 << 20

// weights says how often each address of a name comes first, relative to the others.
type weights map[target]uint8

type target struct {
	name    string
	address netip.Addr
}

func (w weights) of(rr dns.RR) int {
	address, _ := pipeline.AddressOf(rr)
	return max(1, int(w[target{strings.ToLower(rr.Header().Name), address}]))
}

func parseWeights(path, text string) (weights, error) {
	parsed, name, at := weights{}, "", corefile.Pos{File: path}
	for line := range strings.Lines(text) {
		at.Line++
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		address, err := netip.ParseAddr(fields[0])
		switch {
		case len(fields) == 1 && err != nil:
			name = dnsname.Canonical(fields[0])
			continue
		case len(fields) != 2 || err != nil:
			return nil, fmt.Errorf("%s: %.80q is neither a name nor an address with its weight", at, strings.TrimSpace(line))
		case name == "":
			return nil, fmt.Errorf("%s: a line with a name must come before its addresses", at)
		}
		weight, err := strconv.ParseUint(fields[1], 10, 8)
		if err != nil || weight == 0 {
			return nil, fmt.Errorf("%s: the weight must be a whole number from 1 to 255, not %.80q", at, fields[1])
		}
		if t := (target{name, address}); parsed[t] == 0 {
			parsed[t] = uint8(weight)
		}
	}
	return parsed, nil
}

// weightFile is the file of the weighted policy.
type weightFile struct {
	path     string
	interval time.Duration
	content  *plugin.LiveFile[weights]
}

func (f *weightFile) open(source corefile.Source) (err error) {
	f.content, err = plugin.ReadLive(f.path, func() (weights, error) {
		text, err := source.Read(f.path, maxWeightFile)
		if err != nil {
			return nil, err
		}
		return parseWeights(f.path, text)
	})
	return err
}

func (f *weightFile) follow(env *plugin.Env) *plugin.Live[weights] {
	return f.content.Follow(env, f.interval, func(err error) {
		if err != nil {
			env.Log.Errorf("Keeping the old weights: %v", err)
		} else {
			env.Log.Infof("Successfully reloaded weight file %s", f.path)
		}
	})
}
