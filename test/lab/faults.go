//go:build linux

package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/lab/internal/kube"
	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

const faultServices = 100

// The last bytes of the addresses of two pods.
const (
	wellBehavedPod = 2
	troublePod     = 9
)

// fault is one thing that goes wrong.
type fault struct {
	name, corefile string
	run            func(*scene) string
	prepare        func(*kube.Cluster) // Adds to the cluster, for good; may be nil.
	blocksStdout   bool
}

// scene is one contender in one fault.
type scene struct {
	contender
	*world
	server *process.Process
}

// allFaults has those that grow the cluster last, so that they weigh on no other.
func allFaults() []fault {
	return []fault{
		{name: "new-service", corefile: kubeadmCorefile, run: (*scene).newService},
		{name: "moving-pod", corefile: kubeadmCorefile, run: (*scene).movingPod},
		{name: "dead-upstream", corefile: platformCorefile, run: (*scene).deadUpstream},
		{name: "silent-zone", corefile: kubeadmCorefile, run: (*scene).silentZone},
		{name: "silent-zone-unlimited", corefile: platformCorefile, run: (*scene).silentZone},
		{name: "outage", corefile: strings.Replace(kubeadmCorefile, "cache 30", "cache 5", 1), run: (*scene).outage},
		{name: "noisy-pod", corefile: kubeadmCorefile, run: (*scene).noisyPod},
		{name: "flooding-pod", corefile: kubeadmCorefile, run: (*scene).floodingPod},
		{name: "reload", corefile: kubeadmCorefile, run: (*scene).reload},
		{name: "garbage", corefile: kubeadmCorefile, run: (*scene).garbage},
		{name: "api-down", corefile: kubeadmCorefile, run: (*scene).apiDown},
		{name: "identical-misses", corefile: kubeadmCorefile, run: (*scene).identicalMisses},
		{name: "stalled-tcp", corefile: kubeadmCorefile, run: (*scene).stalledTCP},
		{name: "blocked-log", corefile: kubeadmWith("log"), run: (*scene).blockedLog, blocksStdout: true},
		{name: "big-headless", corefile: uncachedCluster(kubeadmCorefile), run: (*scene).bigHeadless, prepare: addBigHeadless},
		{name: "pods-verified", corefile: verifyingPods(kubeadmCorefile), run: (*scene).podsVerified, prepare: addManyPods},
		{name: "api-restart", corefile: kubeadmCorefile, run: (*scene).apiRestart, prepare: addScaleServices},
	}
}

func faults(args []string) error {
	only := new(selection)
	for _, f := range allFaults() {
		only.known = append(only.known, f.name)
	}
	flags := flag.NewFlagSet("faults", flag.ExitOnError)
	flags.Var(only, "only", "faults: "+strings.Join(only.known, ", "))
	must.Do(flags.Parse(args))
	contenders, err := parseContenders(flags.Args())
	if err != nil {
		return err
	}
	w := startWorld()
	w.cluster.Populate(faultServices, plainService)
	sandbox.LeaveServerCore()
	for _, f := range allFaults() {
		if !only.has(f.name) {
			continue
		}
		if f.prepare != nil {
			f.prepare(w.cluster)
		}
		for _, c := range contenders {
			f.play(&scene{contender: c, world: w})
		}
	}
	return nil
}

func (f fault) play(s *scene) {
	if f.blocksStdout {
		defer s.blockStdout()()
	}
	s.server, _ = s.serve(corefile(f.corefile), serviceQuestion(faultServices-1))
	result := f.run(s)
	fmt.Printf("%-22s %-10s %s peak-MiB=%.0f alive=%t\n", f.name, s.name, result, s.server.PeakMiB(), s.server.Alive())
	s.server.Discard()
	s.resetUpstreams()
}

// blockStdout gives the contender a pipe that nobody reads for its output.
func (c *contender) blockStdout() (release func()) {
	reader, writer, err := os.Pipe()
	must.Do(err)
	c.stdout = writer
	return func() {
		reader.Close()
		writer.Close()
	}
}

func anyService(i int) load.Question { return serviceQuestion(i % faultServices) }

// suffering is what a well-behaved pod went through.
func suffering(o load.Outcome) string {
	return fmt.Sprintf("sent=%d failed=%d over-1s=%d p99-ms=%.1f", o.Sent, o.Failed(), o.SlowerThan(time.Second), milliseconds(o.Quantile(0.99)))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

// during runs a well-behaved pod's load while the trouble goes on.
func during(victim load.Load, trouble func()) string {
	victim.From = []byte{wellBehavedPod}
	var troubling sync.WaitGroup
	troubling.Go(trouble)
	defer troubling.Wait()
	return suffering(victim.UDP())
}

// bystander has a well-behaved pod ask, over UDP and TCP, for as long as the trouble lasts.
func bystander(next load.Stream, trouble func()) load.Outcome {
	var (
		asking   sync.WaitGroup
		udp, tcp load.Outcome
		stop     atomic.Bool
	)
	at := func(rate int) load.Load {
		return load.Load{Next: next, Duration: time.Hour, Stop: &stop, Rate: rate, From: []byte{wellBehavedPod}}
	}
	asking.Go(func() { udp = at(200).UDP() })
	asking.Go(func() { tcp = at(20).Redialing() })
	trouble()
	stop.Store(true)
	asking.Wait()
	return udp.Plus(tcp)
}

// throughout is bystander for the Services, with the pod's losses and worst wait as text.
func throughout(trouble func()) string {
	o := bystander(anyService, trouble)
	return fmt.Sprintf("%s worst-ms=%.1f", suffering(o), milliseconds(o.Quantile(1)))
}
