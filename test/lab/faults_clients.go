//go:build linux

package main

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/lab/internal/load"
)

// retryLoop is one pod stuck in a retry loop at 150,000 queries a second.
func retryLoop(duration time.Duration) {
	stuck := load.Empty("gone.ns-1.svc.cluster.local.", dns.TypeA, dns.RcodeNameError)
	load.Load{Next: load.Cycle(stuck), Duration: duration, Rate: 150000, From: []byte{troublePod}}.UDP()
}

func (s *scene) noisyPod() string {
	return during(load.Load{Next: anyService, Duration: 4 * time.Second, Rate: 500}, func() { retryLoop(4 * time.Second) })
}

// floodingPod has one pod ask faster than any server answers, for more names than a cache holds.
func (s *scene) floodingPod() string {
	const duration = 3 * time.Second
	flood := load.Load{Next: load.Stream(clusterQuestion).Prepared(wideNames / 4), Duration: duration, Rate: 400000, From: []byte{troublePod}}
	return during(load.Load{Next: anyService, Duration: duration, Rate: 500}, func() { flood.UDP() })
}

// sendGarbage is a broken client that sends cut and corrupted queries.
func sendGarbage(duration time.Duration) {
	damaged := func(i int) load.Question { return anyService(i).Damaged() }
	load.Load{Next: damaged, Duration: duration, Rate: 10000, From: []byte{troublePod}}.UDP()
}

func (s *scene) garbage() string {
	return during(load.Load{Next: anyService, Duration: 3 * time.Second, Rate: 500}, func() { sendGarbage(3 * time.Second) })
}

const stalledClients = 1000

// stallTCP has a hundred pods open ten connections each, ask for a large reply again and again, and never read.
func stallTCP(limit time.Duration) (lifetimes []time.Duration) {
	large := load.Cycle(externalQuestion("big-100.example.com."))
	return load.Load{Next: large, Duration: limit, Window: 8, From: load.Hosts(100, 100)}.NeverReading(stalledClients)
}

func (s *scene) stalledTCP() string {
	var lifetimes []time.Duration
	victim := throughout(func() { lifetimes = stallTCP(30 * time.Second) })
	result := fmt.Sprintf("%s closed=%d/%d", victim, len(lifetimes), stalledClients)
	if len(lifetimes) > 0 {
		result += fmt.Sprintf(" longest-s=%.1f", lifetimes[len(lifetimes)-1].Seconds())
	}
	return result
}

// blockedLog measures growth once the pipe and any bounded buffer before it are full.
func (s *scene) blockedLog() string {
	var growth float64
	busy := load.Load{Next: anyService, Duration: 4 * time.Second, Rate: 5000}
	victim := throughout(func() {
		busy.UDP()
		before := s.server.ResidentMiB()
		queries := busy.UDP().Sent
		growth = (s.server.ResidentMiB() - before) * 1024 / float64(queries)
	})
	return fmt.Sprintf("%s growth-KiB/query=%.2f", victim, growth)
}

// changeCorefile makes the i-th change to a Corefile that has `cache 30`. Every other one breaks it.
func (s *scene) changeCorefile(text string, i int) {
	word := []string{"cache", "cahce"}[i%2]
	s.write(corefile(strings.Replace(text, "cache 30", fmt.Sprint(word, " ", 20+i), 1)))
	_ = s.server.Signal(syscall.SIGUSR1) // An ended server shows in the result.
}

func (s *scene) reload() string {
	return during(load.Load{Next: anyService, Duration: 6 * time.Second, Rate: 5000}, func() {
		for i := range 10 {
			time.Sleep(500 * time.Millisecond)
			s.changeCorefile(kubeadmCorefile, i)
		}
	})
}
