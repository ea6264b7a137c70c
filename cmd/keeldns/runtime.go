package main

import (
	"os"
	"runtime"
	"strings"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/server"
)

// coreCost is the memory limit that each core in use needs, for its sockets' buffers and the runtime's caches. It matters
// for a pod with no CPU limit on a large node.
const coreCost = 16 << 20

// tuneRuntime fits the Go runtime and the server to the container. GOGC and GOMEMLIMIT in the environment stand.
func tuneRuntime(options *server.Options) {
	if options.Budget == (budget.Budget{}) {
		options.Budget = budget.Detect()
	}
	if len(options.KernelCache) > 0 {
		options.Budget = options.Budget.WithKernel()
	}
	options.Budget.PaceCollector(os.Getenv)
	// Samples of the heap are kept for good, and only the pprof directive reads them. It turns them on again.
	if !strings.Contains(os.Getenv("GODEBUG"), "memprofilerate=") {
		runtime.MemProfileRate = 0
	}
	// A goroutine in a system call keeps its processor for up to 10 ms. Without spare ones, all else would wait.
	cores := runtime.GOMAXPROCS(0)
	if limit := options.Budget.Limit; limit > 0 {
		cores = min(cores, max(2, int(limit/coreCost)))
	}
	options.Cores = cores
	options.Blocking = func(goroutines int) { runtime.GOMAXPROCS(cores + min(goroutines, cores+2)) }
}
