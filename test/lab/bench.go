//go:build linux

package main

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

const idleTime = 5 * time.Second

// turn is what one contender did on one workload in one round.
type turn struct {
	load.Outcome
	cpu, loading time.Duration
	peakMiB      float64
	unlogged     int
	datagrams    int // That reached a socket on the node.
}

func bench(args []string) error {
	certificate := newCertificate()
	all, only := workloads(certificate), new(selection)
	for _, w := range all {
		only.known = append(only.known, w.name)
	}
	only.known = append(only.known, "reload", "idle")
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Var(only, "only", "workloads: "+strings.Join(only.known, ", "))
	rounds := flags.Uint("rounds", 3, "rounds, in each of which every server has a turn")
	duration := flags.Duration("time", 2*time.Second, "length of a turn")
	must.Do(flags.Parse(args))
	contenders, err := parseContenders(flags.Args())
	if err != nil {
		return err
	}
	cluster := startWorldWith(certificate).cluster
	cluster.Populate(benchServices, plainService)
	sandbox.LeaveServerCore()

	printHeading()
	for _, w := range all {
		if !only.has(w.name) {
			continue
		}
		must.Do(cluster.Apply(w.objects...))
		turns := make([][]turn, len(contenders))
		for range *rounds {
			for i, c := range contenders {
				if c.ability >= w.needs {
					turns[i] = append(turns[i], w.measure(c, *duration))
				}
			}
		}
		printRows(w.name, contenders, turns)
	}
	if only.has("reload") {
		measureReloads(contenders)
	}
	if only.has("idle") {
		measureIdle(all[0], contenders)
	}
	return nil
}

// warm starts the contender and fills its caches. It gives the time to the first right answer, and the load to run.
func (w workload) warm(c contender) (server *process.Process, loading time.Duration, l load.Load) {
	l = w.load
	if c.ability == echoes {
		l.Next = func(i int) load.Question { return w.load.Next(i).Echoed() }
	}
	if w.bothCores {
		c.wrapper = sandbox.OnBothCores()
	}
	probes := []load.Question{serviceQuestion(benchServices - 1)}
	if w.warmUp > 0 {
		probes = append(probes, l.Next(0))
	}
	server, loading = c.serve(w.files, probes...)
	if w.warmUp > 0 {
		load.Load{Next: l.Next, V6: l.V6, Duration: 20 * time.Second, Limit: w.warmUp, Window: 16}.UDP()
	} else {
		l.Duration = 500 * time.Millisecond
		w.run(l)
	}
	return server, loading, l
}

func (w workload) measure(c contender, duration time.Duration) turn {
	var recorded func(*process.Process) int
	if w.recorder != nil {
		var stop func()
		recorded, stop = w.recorder()
		defer stop()
	}
	server, loading, l := w.warm(c)
	l.Duration = duration
	defer server.Discard()
	before, datagrams := server.CPU(), sandbox.NodeDatagrams()
	outcome := w.run(l)
	t := turn{Outcome: outcome, cpu: server.CPU() - before, loading: loading, peakMiB: server.PeakMiB()}
	t.datagrams = sandbox.NodeDatagrams() - datagrams
	if recorded != nil { // A server must not gain by dropping lines unseen.
		time.Sleep(500 * time.Millisecond)
		t.unlogged = max(0, w.warmUp+t.Right-recorded(server))
	}
	return t
}

func printHeading() {
	fmt.Printf("%-14s %-10s %10s %14s %7s %8s %8s %8s %6s %6s %8s %9s\n",
		"workload", "server", "answers/s", "answers/cpu-s", "first-x", "p50-us", "p99-us", "peak-MiB", "wrong", "lost", "load-ms", "socket-%")
}

func medianOf[T any](samples []T, figure func(T) float64) float64 {
	var values []float64
	for _, sample := range samples {
		values = append(values, figure(sample))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// printRows has a row for each contender that had turns, and compares the first of them with each.
func printRows(workload string, contenders []contender, turns [][]turn) {
	var first float64
	for i, c := range contenders {
		if len(turns[i]) > 0 {
			first = cmp.Or(first, medianOf(turns[i], turn.perCPUSecond))
			printTurns(workload, c.name, turns[i], first)
		}
	}
}

func (t turn) perCPUSecond() float64 { return float64(t.Right) / t.cpu.Seconds() }

func printTurns(workload, server string, turns []turn, first float64) {
	median := func(figure func(turn) float64) float64 { return medianOf(turns, figure) }
	var wrong, lost, unlogged int
	for _, t := range turns {
		wrong, lost, unlogged = wrong+t.Wrong, lost+t.Lost(), unlogged+t.unlogged
	}
	fmt.Printf("%-14s %-10s %10.0f %14.0f %7.2f %8.1f %8.1f %8.1f %6d %6d %8.0f %9.2f", workload, server,
		median(func(t turn) float64 { return float64(t.Right) / t.Elapsed.Seconds() }),
		median(turn.perCPUSecond), first/median(turn.perCPUSecond),
		median(func(t turn) float64 { return t.Quantile(0.5).Seconds() * 1e6 }),
		median(func(t turn) float64 { return t.Quantile(0.99).Seconds() * 1e6 }),
		median(func(t turn) float64 { return t.peakMiB }), wrong, lost,
		median(func(t turn) float64 { return t.loading.Seconds() * 1e3 }),
		median(func(t turn) float64 { return 100 * float64(t.datagrams) / float64(t.Sent) }))
	if unlogged > 0 {
		fmt.Printf(" unlogged=%d", unlogged)
	}
	fmt.Println()
}

// measureIdle prints what each contender uses while nobody asks, after it has served the workload.
func measureIdle(w workload, contenders []contender) {
	fmt.Printf("\n%-9s %-10s %10s %14s\n", "workload", "server", "cpu-us/s", "resident-MiB")
	for _, c := range contenders {
		server, _, _ := w.warm(c)
		time.Sleep(3 * time.Second) // For what follows a start, such as a first snapshot.
		before := server.CPU()
		time.Sleep(idleTime)
		fmt.Printf("%-9s %-10s %10.0f %14.1f\n", "idle", c.name, (server.CPU()-before).Seconds()*1e6/idleTime.Seconds(), server.ResidentMiB())
		server.Discard()
	}
}
