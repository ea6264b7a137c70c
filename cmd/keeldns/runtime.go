package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/server"
)

// tuneRuntime fits the Go runtime and the server to the container. GOGC and GOMEMLIMIT in the environment stand.
func tuneRuntime(options *server.Options) {
	if options.Budget == (budget.Budget{}) {
		options.Budget = budget.Detect()
	}
	if heap := options.Budget.Heap(); heap > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(heap)
	}
	// Replays allocate nothing, so collecting twice as often is cheap, and a pod's memory is dear.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	// A goroutine in a system call keeps its processor for up to 10 ms. Without spare ones, all else would wait.
	cores := runtime.GOMAXPROCS(0)
	options.Cores = cores
	options.Blocking = func(goroutines int) { runtime.GOMAXPROCS(cores + min(goroutines, cores+2)) }
}
