package cache

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

const (
	name        = "cache"
	minCapacity = 1024
	// shortTTL is the default least TTL, and that of answers which bring none.
	shortTTL = 5
	// maxFailureTime is the longest that a failure may be remembered (RFC 2308, section 7.1).
	maxFailureTime = 5 * time.Minute
)

// Directive returns the cache directive.
func Directive() plugin.Directive { return plugin.Directive{Name: name, Parse: parse} }

type config struct {
	zones           dnsname.Zones
	success, denial shelfConfig
	failureTTL      uint32
	keepTTL         bool

	prefetch struct {
		hits    int // Zero for no prefetching.
		gap     time.Duration
		percent uint32
	}
	stale struct {
		keep           time.Duration // Zero for no serve_stale.
		verify         bool
		verifyTimeout  time.Duration
		ttl            uint32
		recheck        time.Duration
		preferPositive bool
	}
}

type shelfConfig struct {
	capacity       int
	minTTL, maxTTL uint32
	disabled       dnsname.Zones
}

func parse(s *plugin.Setup) plugin.Builder {
	c := &config{
		success:    shelfConfig{capacity: 9984, minTTL: shortTTL, maxTTL: 3600},
		denial:     shelfConfig{capacity: 9984, minTTL: shortTTL, maxTTL: 1800},
		failureTTL: shortTTL,
	}
	line, servesStale := s.Line(), false
	if _, err := strconv.Atoi(line.Peek()); err == nil {
		c.success.maxTTL = uint32(line.Int("the TTL", 1, corefile.NoMax))
		c.denial.maxTTL = c.success.maxTTL
	} else if _, err := time.ParseDuration(line.Peek()); err == nil {
		line.Warnf("%q is read as a zone, so nothing else is cached", line.Peek()).Hint(`write the TTL in seconds without a unit, as in "cache 30"`)
	}
	c.zones = line.Zones(s.Zones)
	line.Options(corefile.Options{
		"success":  c.success.parse,
		"denial":   c.denial.parse,
		"prefetch": c.parsePrefetch,
		"keepttl":  func(*corefile.Args) { c.keepTTL = true },
		"servfail": func(o *corefile.Args) { c.failureTTL = uint32(parseFailureTime(o) / time.Second) },
		"serve_stale": func(o *corefile.Args) {
			servesStale = true
			c.parseServeStale(o)
		},
		"serve_stale_policy": func(o *corefile.Args) { c.stale.preferPositive = o.OneOf("the policy", "prefer_positive") != "" },
		"disable": func(o *corefile.Args) {
			shelf := &c.success
			if o.OneOf("the cache", "success", "denial") == "denial" {
				shelf = &c.denial
			}
			shelf.disabled = append(shelf.disabled, o.Zones(dnsname.Zones{"."})...)
		},
	})
	if c.stale.preferPositive && !servesStale {
		line.Errorf("serve_stale_policy needs serve_stale")
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return newCache(env, c, next)
	}
}

func (c *shelfConfig) parse(o *corefile.Args) {
	c.capacity = max(o.Int("the capacity", 0, corefile.NoMax), minCapacity)
	if o.More() {
		c.maxTTL = uint32(o.Int("the TTL", 1, corefile.NoMax))
	}
	if o.More() {
		c.minTTL = uint32(o.Int("the least TTL", 0, corefile.NoMax))
	}
}

func (c *config) parsePrefetch(o *corefile.Args) {
	p := &c.prefetch
	p.hits, p.gap, p.percent = o.Int("the amount", 0, corefile.NoMax), time.Minute, 10
	if o.More() {
		p.gap = o.Duration("the gap", 0)
	}
	if o.More() {
		word := o.Word("the percentage")
		digits, hasSign := strings.CutSuffix(word, "%")
		percent, err := strconv.ParseUint(digits, 10, 8)
		if p.percent = uint32(percent); !hasSign || err != nil || percent < 10 || percent > 90 {
			o.Errorf("the percentage must be from 10%% to 90%%, not %q", word)
		}
	}
}

func (c *config) parseServeStale(o *corefile.Args) {
	s := &c.stale
	if s.keep = time.Hour; o.More() {
		s.keep = o.Duration("the time", 0)
	}
	s.verify = o.More() && o.OneOf("the mode", "immediate", "verify") == "verify"
	if s.verify && o.More() {
		s.verifyTimeout = o.Duration("the timeout", 0)
	}
	if o.More() {
		ttl := o.Duration("the TTL", 0)
		if s.ttl = uint32(ttl / time.Second); ttl%time.Second != 0 || ttl/time.Second > math.MaxInt32 {
			o.Errorf("the TTL must be a whole number of seconds, up to %d", math.MaxInt32)
		}
	}
	if o.More() {
		s.recheck = parseFailureTime(o)
	}
}

func parseFailureTime(o *corefile.Args) time.Duration {
	d := o.Duration("the time", 0)
	if d > maxFailureTime {
		o.Errorf("a failure may be remembered for 5m at most, not %s", d)
	}
	return d
}
