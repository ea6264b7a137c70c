package loadbalance

import (
	"context"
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
	"github.com/keeldns/keeldns/internal/textfile"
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

// weightFile is a file as it was when the Corefile was read.
type weightFile struct {
	source   corefile.Source
	path     string
	interval time.Duration
	stamp    textfile.Stamp
	first    weights
}

func (f *weightFile) open() (err error) {
	f.stamp = textfile.StampOf(f.path)
	f.first, err = f.read()
	return err
}

func (f *weightFile) read() (weights, error) {
	text, err := f.source.Read(f.path, maxWeightFile)
	if err != nil {
		return nil, err
	}
	return parseWeights(f.path, text)
}

// follow gives the weights of the last good version of the file.
func (f *weightFile) follow(env *plugin.Env) *plugin.Live[weights] {
	live := new(plugin.Live[weights])
	if live.Store(f.first); f.interval == 0 {
		return live
	}
	env.Go(func(ctx context.Context) {
		textfile.Follow(ctx, f.path, f.stamp, f.interval, func() {
			fresh, err := f.read()
			if err != nil {
				env.Log.Errorf("Keeping the old weights: %v", err)
				return
			}
			live.Store(fresh)
			env.Log.Infof("Successfully reloaded weight file %s", f.path)
		})
	})
	return live
}
