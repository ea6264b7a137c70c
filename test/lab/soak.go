//go:build linux

package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/keeldns/keeldns/test/internal/client"
	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/lab/internal/kube"
	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

const soakRow = 10 * time.Second

func soak(args []string) error {
	flags := flag.NewFlagSet("soak", flag.ExitOnError)
	duration := flags.Duration("time", 10*time.Minute, "length of the soak")
	memory := flags.Int("memory", 70, "the server's memory limit in MiB; 0 for none, as a -race binary needs")
	must.Do(flags.Parse(args))
	c, err := soleContender(flags.Args())
	if err != nil {
		return err
	}
	if *memory > 0 {
		if c.wrapper, err = sandbox.UnderMemoryLimit(*memory); err != nil {
			return fmt.Errorf("limiting the server's memory: %w", err)
		}
	}
	s := &scene{contender: c, world: startWorld()}
	s.cluster.Populate(faultServices, plainService)
	addBigHeadless(s.cluster)
	defer s.blockStdout()() // Race reports and panics go to standard error.
	text := kubeadmWith("log")
	s.server, _ = s.serve(corefile(text), serviceQuestion(faultServices-1))
	s.mixFaults(text)

	fmt.Printf("%6s %12s %10s %11s %6s %6s %8s\n", "time-s", "resident-MiB", "goroutines", "descriptors", "sent", "failed", "worst-ms")
	var total load.Outcome
	for began := time.Now(); time.Since(began) < *duration; {
		o := bystander(anyService, func() { time.Sleep(soakRow) })
		total = total.Plus(o)
		fmt.Printf("%6.0f %12.1f %10s %11d %6d %6d %8.1f\n", time.Since(began).Seconds(),
			s.server.ResidentMiB(), goroutines(), s.server.Descriptors(), o.Sent, o.Failed(), milliseconds(o.Quantile(1)))
		if err := s.health(); err != nil {
			return err
		}
	}
	fmt.Printf("%s worst-ms=%.1f peak-MiB=%.0f\n", suffering(total), milliseconds(total.Quantile(1)), s.server.PeakMiB())
	return nil
}

// mixFaults starts every kind of trouble, until the lab ends. Their pauses differ, so that they meet in many combinations.
func (s *scene) mixFaults(text string) {
	const burst = 5 * time.Second
	every := func(seconds time.Duration, trouble func()) {
		go func() {
			for {
				time.Sleep(seconds * time.Second)
				trouble()
			}
		}()
	}
	changes, fresh := 0, freshQuestions()
	every(1, func() { askTogether() })
	every(2, func() { s.changeCorefile(text, changes%100); changes++ })
	every(3, func() { askBigHeadless(burst) })
	every(5, func() { askSilentZone(burst) })
	every(7, func() { load.Load{Next: fresh, Duration: burst, Rate: 10000}.UDP() })
	every(8, func() { load.Load{Next: uniqueQuestions("host"), Duration: burst, Rate: 3000}.UDP() })
	every(11, func() { sendGarbage(burst) })
	every(13, func() { stallTCP(3 * burst) })
	every(17, func() { retryLoop(burst) })
	every(23, func() { s.silenceUpstreams(); time.Sleep(burst); s.resetUpstreams() })
	every(53, func() { s.cluster.KillAPIServer(); s.cluster.StartAPIServer() })
	go churn(s.cluster)
}

// churn makes, moves and deletes headless Services some tens of times a second, until the lab ends.
func churn(cluster *kube.Cluster) {
	const services = 50
	for {
		// The API server may be away, and an object may be gone already.
		switch n := firstNewService + 10*rand.IntN(services); rand.IntN(4) {
		case 0:
			_ = cluster.Delete(scaleService(n)...)
		default:
			_ = cluster.Apply(objects.HeadlessService(n), objects.EndpointSlice(n, rand.IntN(8)))
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func goroutines() string {
	const metric = "go_goroutines"
	_, page := client.Get(9153, "/metrics")
	if samples := client.Samples(page, metric); len(samples) > 0 {
		return strings.TrimPrefix(samples[0], metric+" ")
	}
	return "?"
}

// health fails for a server that has died or has reported a race.
func (s *scene) health() error {
	const heading = "WARNING: DATA RACE"
	if _, report, found := strings.Cut(s.server.Log(), heading); found {
		report, _, _ = strings.Cut(report, "==================")
		return errors.New(heading + report)
	}
	if !s.server.Alive() {
		return fmt.Errorf("%s died (%s, where -1 is a signal such as the memory limit's): %s", s.name, s.server.Status(), s.server.LogTail())
	}
	return nil
}
