//go:build linux

package main

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/keeldns/keeldns/test/internal/client"
	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/wait"
	"github.com/keeldns/keeldns/test/lab/internal/kube"
	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

const scaleServices = 10_000

// scaleService gives the objects of a Service in a cluster where every tenth is headless and each has one slice.
func scaleService(n int) []objects.Object {
	if objects.IsHeadless(n) {
		return []objects.Object{objects.HeadlessService(n), objects.EndpointSlice(n, 0)}
	}
	return []objects.Object{objects.Service(n), objects.EndpointSlice(n, 0)}
}

func scaleQuestion(n int) load.Question {
	if objects.IsHeadless(n) {
		return endpointQuestion(n, 1, 0) // One endpoint by its own name, since the whole set may not fit 512 bytes.
	}
	return serviceQuestion(n)
}

func scale(args []string) error {
	flags := flag.NewFlagSet("scale", flag.ExitOnError)
	services := flags.Int("services", scaleServices, "Services, with 15 endpoints each; a multiple of 10")
	must.Do(flags.Parse(args))
	if *services < 1 {
		return errors.New("-services must be at least 1")
	}
	contenders, err := parseContenders(flags.Args())
	if err != nil {
		return err
	}
	cluster := startWorld().cluster
	cluster.Populate(*services, scaleService)
	sandbox.LeaveServerCore()

	fmt.Printf("%-10s %8s %12s %8s %8s %15s %14s %14s\n",
		"server", "ready-s", "start-cpu-s", "peak-MiB", "idle-MiB", "cpu-us/change", "answers/cpu-s", "busy-peak-MiB")
	for i, c := range contenders {
		if err := measureScale(c, cluster, *services, i+1); err != nil {
			return err
		}
	}
	return nil
}

// measureScale prints one contender's row. Its changes move endpoints to the given generation.
func measureScale(c contender, cluster *kube.Cluster, services, generation int) error {
	began := time.Now()
	server, _ := c.serve(corefile(kubeadmCorefile), scaleQuestion(services-1))
	defer server.Discard()
	waitUntilReady()
	ready, startCPU := time.Since(began), server.CPU()
	time.Sleep(3 * time.Second)
	peak, idle, before := server.PeakMiB(), server.ResidentMiB(), server.CPU()

	changes := min(services, 1000)
	for n := range changes {
		must.Do(cluster.Apply(objects.EndpointSlice(n, generation)))
	}
	time.Sleep(time.Second)
	perChange := (server.CPU() - before) / time.Duration(changes)

	next := load.Stream(scaleQuestion).Prepared(services)
	before = server.CPU()
	o := load.Load{Next: next, Duration: 3 * time.Second, Window: 128}.UDP()
	fmt.Printf("%-10s %8.2f %12.2f %8.1f %8.1f %15d %14.0f %14.1f\n", c.name, ready.Seconds(), startCPU.Seconds(), peak, idle,
		perChange.Microseconds(), float64(o.Right)/(server.CPU()-before).Seconds(), server.PeakMiB())
	if o.Wrong > 0 {
		return fmt.Errorf("%s gave %d wrong answers", c.name, o.Wrong)
	}
	return nil
}

func waitUntilReady() {
	wait.Until(time.Minute, func() bool { status, _ := client.Get(8181, "/ready"); return status == "200" })
}
