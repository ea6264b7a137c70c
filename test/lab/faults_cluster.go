//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/wait"
	"github.com/keeldns/keeldns/test/lab/internal/kube"
	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

// The numbers of Services that are not among the first faultServices, nor among the scale cluster's after those.
const (
	firstNewService = 20_000
	movingService   = 70_000
	bigService      = 80_000
)

const (
	bigEndpoints = 5000
	manyPods     = 20_000
)

func newServiceNumber() int { return firstNewService + rand.IntN(movingService-firstNewService) }

// newService times a name from its Service's creation to its first answer, when a pod has asked too early.
func (s *scene) newService() string {
	n := newServiceNumber()
	resolves(serviceQuestion(n))
	must.Do(s.cluster.Apply(objects.Service(n)))
	began := time.Now()
	wait.Until(40*time.Second, func() bool { return resolves(serviceQuestion(n)) })
	return fmt.Sprintf("visible-ms=%d", time.Since(began).Milliseconds())
}

// movingPod gives a StatefulSet's pod a new address 20 times while its name is asked for without pause.
// An answer is stale if it still has the old address 100 ms after the change.
func (s *scene) movingPod() string {
	const moves = 20
	must.Do(s.cluster.Apply(objects.HeadlessService(movingService)))
	var asking sync.WaitGroup
	asking.Go(func() {
		load.Load{Next: load.Cycle(endpointQuestion(movingService, 0, 0)), Duration: 3 * time.Second, Rate: 10000}.UDP()
	})
	stale := 0
	for move := range moves {
		must.Do(s.cluster.Apply(objects.EndpointSlice(movingService, move%4)))
		time.Sleep(100 * time.Millisecond)
		if !endpointQuestion(movingService, 0, move%4).Resolves(time.Second) {
			stale++
		}
	}
	asking.Wait()
	return fmt.Sprintf("stale=%d/%d", stale, moves)
}

// apiDown kills the API server, then restarts the DNS server while it is still away.
// A server that keeps its last view of the cluster does so in its working folder.
func (s *scene) apiDown() string {
	time.Sleep(2 * time.Second)
	s.cluster.KillAPIServer()
	kept := load.Load{Next: anyService, Duration: 2 * time.Second, Rate: 200}.UDP()
	s.server.Discard()
	s.server = s.launch()
	began := time.Now()
	wait.Until(10*time.Second, func() bool { return resolves(externalQuestion("www.example.com.")) })
	outside := time.Since(began)
	restarted := load.Load{Next: anyService, Duration: time.Second, Rate: 200}.UDP()
	s.cluster.StartAPIServer()
	return fmt.Sprintf("failed=%d/%d restart-outside-ms=%d restart-failed=%d/%d",
		kept.Failed(), kept.Sent, outside.Milliseconds(), restarted.Failed(), restarted.Sent)
}

func addBigHeadless(cluster *kube.Cluster) {
	const perSlice = 100 // As the EndpointSlice controller fills them.
	must.Do(cluster.Apply(objects.HeadlessService(bigService)))
	for first := 0; first < bigEndpoints; first += perSlice {
		must.Do(cluster.Apply(objects.EndpointRange(bigService, first, perSlice, 0)))
	}
}

// askBigHeadless asks for the big Service's SRV records 200 times a second, and takes the truncated reply.
func askBigHeadless(duration time.Duration) load.Outcome {
	srv := portQuestion(bigService, []byte{8080 >> 8, 8080 & 255})
	return load.Load{Next: load.Cycle(srv), Duration: duration, Rate: 200, From: []byte{troublePod}}.UDP()
}

// bigHeadless charges the SRV queries that were answered with the CPU time beyond what the bystander alone takes.
func (s *scene) bigHeadless() string {
	const quiet = 2 * time.Second
	waitUntilReady()
	var (
		srv load.Outcome
		cpu time.Duration
	)
	victim := throughout(func() {
		before := s.server.CPU()
		time.Sleep(quiet)
		began, calm := time.Now(), s.server.CPU()
		srv = askBigHeadless(5 * time.Second)
		background := float64(calm-before) * float64(time.Since(began)) / float64(quiet)
		cpu = max(0, s.server.CPU()-calm-time.Duration(background))
	})
	return fmt.Sprintf("%s answered=%d/%d cpu-ms/query=%.3f", victim, srv.Right, srv.Sent, milliseconds(cpu)/float64(srv.Right))
}

func manyPodsIP(n int) net.IP { return net.IP{10, 245, byte(n >> 8), byte(n)} }

func addManyPods(cluster *kube.Cluster) {
	cluster.Populate(manyPods, func(n int) []objects.Object { return []objects.Object{objects.Pod(n, manyPodsIP(n))} })
}

// podsVerified asks for every Pod's name.
func (s *scene) podsVerified() string {
	waitUntilReady()
	var pods load.Outcome
	name := func(n int) load.Question { return load.Address(objects.PodName(n, manyPodsIP(n)), manyPodsIP(n)) }
	victim := throughout(func() { pods = load.Load{Next: name, Duration: time.Minute, Limit: manyPods, Rate: 2000}.UDP() })
	return fmt.Sprintf("%s answered=%d/%d", victim, pods.Right, pods.Sent)
}

func addScaleServices(cluster *kube.Cluster) {
	cluster.Populate(scaleServices, func(n int) []objects.Object { return scaleService(faultServices + n) })
}

// apiRestart restarts the API server, and lasts until the server shows a Service and a slice that were made afterwards.
func (s *scene) apiRestart() string {
	waitUntilReady()
	time.Sleep(3 * time.Second)
	steady, peak := s.server.ResidentMiB(), s.server.PeakMiB()
	caughtUp := "never"
	victim := throughout(func() {
		s.cluster.KillAPIServer()
		s.cluster.StartAPIServer()
		n := newServiceNumber() / 10 * 10
		must.Do(s.cluster.Apply(scaleService(n)...))
		began, tries := time.Now(), 0
		if wait.Until(2*time.Minute, func() bool {
			time.Sleep(time.Second)
			tries++ // Each try is another name, to get past denials that the server has cached.
			return endpointQuestion(n, tries%objects.EndpointsPerService, 0).Resolves(time.Second)
		}) {
			caughtUp = fmt.Sprintf("%.0f", time.Since(began).Seconds())
		}
		time.Sleep(3 * time.Second)
	})
	return fmt.Sprintf("%s caught-up-s=%s steady-MiB=%.0f peak-before-MiB=%.0f", victim, caughtUp, steady, peak)
}
