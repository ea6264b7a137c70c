//go:build linux

// Command lab judges a cluster DNS server from outside, the way pods see it. docs/lab.md is its manual.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/keeldns/keeldns/test/lab/internal/floor"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

const usage = `usage: lab conform -server CMD [-v] CASE|DIR...   compare answers with the recorded ones
       lab record  -server CMD CASE|DIR...        write a server's answers into the cases
       lab differential -server CMD [-seed N]     compare answers with CoreDNS's, on generated cases
       lab bench   [-only W,W] NAME=CMD|PEER...   throughput and latency, side by side
       lab scale   [-services N] NAME=CMD...      memory, start-up and churn on a large cluster
       lab faults  [-only F,F] NAME=CMD...        what pods lose when things break
       lab soak    [-time D] NAME=CMD             all faults mixed, under a memory limit
       lab kill    [-rounds N] NAME=CMD           kill -9 at random moments, then start on the state folder
       lab node    -server CMD [NAME=CMD...]      the node agent's cache hits, and its memory in a flood`

// errReported ends a command that has already printed what failed.
var errReported = errors.New("failed")

func main() {
	commands := map[string]func(args []string) error{
		"conform":      func(args []string) error { return conform(args, false) },
		"record":       func(args []string) error { return conform(args, true) },
		"differential": compare,
		"bench":        bench,
		"scale":        scale,
		"faults":       faults,
		"soak":         soak,
		"kill":         kill,
		"node":         benchNode,
		"echo":         func([]string) error { return floor.Echo() },
		"kernel-echo":  func([]string) error { return floor.KernelEcho() },
	}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	err := sandbox.Enter()
	if err == nil {
		err = commands[os.Args[1]](os.Args[2:])
	}
	if err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "lab:", err)
		}
		os.Exit(1)
	}
}
