//go:build linux

package main

import (
	"fmt"
	"time"

	"github.com/keeldns/keeldns/test/internal/upstream"
	"github.com/keeldns/keeldns/test/lab/internal/load"
)

// deadUpstream silences the first of two sequential upstreams.
func (s *scene) deadUpstream() string {
	return during(load.Load{Next: uniqueQuestions("host"), Duration: 8 * time.Second, Rate: 500}, func() {
		time.Sleep(time.Second)
		s.upstreams[namedUpstream].SetMode(upstream.Silent)
	})
}

// askSilentZone is one pod asking for names that no upstream answers.
func askSilentZone(duration time.Duration) {
	load.Load{Next: uniqueQuestions("silent"), Duration: duration, Rate: 4000, From: []byte{troublePod}}.UDP()
}

// silentZone has another pod ask for healthy outside names meanwhile.
func (s *scene) silentZone() string {
	return during(load.Load{Next: uniqueQuestions("host"), Duration: 6 * time.Second, Rate: 200}, func() { askSilentZone(6 * time.Second) })
}

func knownOutsideName(i int) load.Question { return externalQuestion(apiName(i % 50)) }

// outage silences every upstream for longer than the cache's TTL, while a pod asks for names that it has used before.
func (s *scene) outage() string {
	return during(load.Load{Next: knownOutsideName, Duration: 10 * time.Second, Rate: 200}, func() {
		time.Sleep(time.Second)
		s.silenceUpstreams()
	})
}

// askTogether has 200 pods ask at once for a new name, which the upstream takes 100 ms to answer.
func askTogether() load.Outcome {
	const pods = 200
	return load.Load{Next: uniqueQuestions("slow-100").Prepared(1), Duration: time.Second, Limit: pods, Rate: 1_000_000}.UDP()
}

func (s *scene) identicalMisses() string {
	var misses load.Outcome
	victim := throughout(func() {
		time.Sleep(500 * time.Millisecond)
		s.upstreams[hostUpstream].Asked()
		misses = askTogether()
		time.Sleep(500 * time.Millisecond)
	})
	return fmt.Sprintf("%s answered=%d/%d upstream-queries=%d", victim, misses.Right, misses.Sent, s.upstreams[hostUpstream].Asked())
}
