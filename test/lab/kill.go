//go:build linux

package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/keeldns/keeldns/test/internal/wait"
	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

const (
	stateDir = "state"
	// firstSnapshot is a little more than a server may take from its first sync to its first snapshot.
	firstSnapshot = 3 * time.Second
)

// kill checks that no moment of death leaves a state folder that the next start cannot serve from.
func kill(args []string) error {
	flags := flag.NewFlagSet("kill", flag.ExitOnError)
	rounds := flags.Int("rounds", 50, "kills")
	must.Do(flags.Parse(args))
	c, err := soleContender(flags.Args())
	if err != nil {
		return err
	}
	c.argv = append(c.argv, "-state-dir", stateDir)
	must.Do(os.MkdirAll(filepath.Join(c.dir(), stateDir), 0o755))
	s := &scene{contender: c, world: startWorld()}
	s.cluster.Populate(faultServices, plainService)
	addBigHeadless(s.cluster) // So that a snapshot takes a while to write.
	go churn(s.cluster)
	s.server, _ = s.serve(corefile(kubeadmCorefile), serviceQuestion(faultServices-1))
	time.Sleep(firstSnapshot)
	s.server.Discard()

	failed := 0
	for round := range *rounds {
		moment := s.runAndKill(round)
		// With the API server frozen, cluster names can come only from the folder.
		s.cluster.WhileFrozen(func() { err = s.startFromState(round) })
		if err != nil {
			failed++
			fmt.Printf("FAIL round %d, killed %s: %v\n", round+1, moment, err)
		}
	}
	return summarize(*rounds, failed)
}

// runAndKill starts the server on a changed Corefile and kills it: at any moment, or in every other round just after
// one of its first few changes to the state folder.
func (s *scene) runAndKill(round int) (moment string) {
	watcher := must.Get(fsnotify.NewWatcher())
	defer watcher.Close()
	must.Do(watcher.Add(filepath.Join(s.dir(), stateDir)))
	s.write(corefile(fmt.Sprintf("# Round %d.\n%s", round, kubeadmCorefile)))
	began, server := time.Now(), s.launch()
	defer server.Discard()
	if round%2 == 0 {
		time.Sleep(rand.N(firstSnapshot))
		return fmt.Sprint(time.Since(began), " after its start")
	}
	timeout := time.After(firstSnapshot)
	var event fsnotify.Event
	for range 1 + rand.IntN(8) {
		select {
		case event = <-watcher.Events:
		case <-timeout:
			return fmt.Sprint(time.Since(began), " after its start")
		}
	}
	return fmt.Sprint("on ", event)
}

// startFromState checks the next start. In every third round the Corefile is broken too, so that the saved one is needed.
func (s *scene) startFromState(round int) error {
	if round%3 == 2 {
		s.write(corefile(kubeadmWith("no_such_directive")))
	}
	server := s.launch()
	defer server.Discard()
	probe := endpointQuestion(bigService, bigEndpoints-1, 0)
	if !wait.Until(10*time.Second, func() bool { return !server.Alive() || resolves(probe) }) || !server.Alive() {
		return fmt.Errorf("the next start serves no cluster name (%s): %s", server.Status(), server.LogTail())
	}
	if o := (load.Load{Next: anyService, Duration: 5 * time.Second, Limit: faultServices, Rate: 2000}).UDP(); o.Failed() > 0 {
		return fmt.Errorf("the next start fails %d of %d Services: %s", o.Failed(), o.Sent, server.LogTail())
	}
	return nil
}
