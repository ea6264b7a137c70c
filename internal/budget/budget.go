// Package budget divides the memory that the process may use among the things that traffic can make grow.
package budget

import "github.com/KimMachineGun/automemlimit/memlimit"

const (
	mib = 1 << 20
	// assumed stands in where no limit is set, and generous is the limit past which the shares stop growing.
	assumed  = 512 * mib
	generous = 2047 * mib
	// reserved is the program's own pages and the runtime's bookkeeping.
	reserved = 24 * mib

	// What one of each costs at worst: a coroutine's stack with the query, and a goroutine with its buffers.
	pendingCost    = 10 << 10
	connectionCost = 12 << 10
)

// Budget is the bound on each consumer. Together they come to about half of what the limit leaves after the program itself;
// the other half is for the cluster's records and for garbage between collections.
type Budget struct {
	// Limit is the cgroup's memory limit in bytes, or zero.
	Limit int64
	// Replies is the bytes for the reply table, and Caches those for all cache directives together.
	Replies, Caches int
	// Pending is the number of queries that may wait for upstreams.
	Pending int
	// Connections is the number of TCP and TLS clients, and Backlog the bytes of replies that they have yet to read.
	Connections, Backlog int
	// Garbage is the least that the heap may grow by between collections.
	Garbage int
	// Kernel is the bytes for the kernel table. It is zero except after WithKernel.
	Kernel int
}

// Detect returns the Budget for the process's cgroup.
func Detect() Budget {
	limit, err := memlimit.FromCgroup()
	if err != nil {
		limit = 0 // No cgroups, or no limit.
	}
	return For(int64(limit))
}

// For returns the Budget for a limit in bytes, where zero is none.
func For(limit int64) Budget {
	usable := assumed
	if limit > 0 {
		usable = int(max(min(limit, generous)-reserved, 16*mib))
	}
	return Budget{
		Limit:       limit,
		Replies:     min(usable/10, 32*mib),
		Caches:      usable / 10,
		Pending:     usable / 5 / pendingCost,
		Connections: usable / 8 / connectionCost,
		Backlog:     min(usable/32, 8*mib),
		Garbage:     min(usable/8, 4*mib),
	}
}

// WithKernel gives the kernel table as much as the caches had, up to 16 MiB. Their share is a tenth of the whole, so
// every other share pays a tenth at most.
func (b Budget) WithKernel() Budget {
	b.Kernel = min(b.Caches, 16*mib)
	whole := 10 * int64(b.Caches)
	for _, share := range []*int{&b.Replies, &b.Caches, &b.Pending, &b.Connections, &b.Backlog} {
		*share -= int(int64(*share) * int64(b.Kernel) / whole)
	}
	return b
}

// Heap is the soft limit for the Go runtime, or zero. It leaves room for the program's pages, and for socket buffers and
// the kernel table, which the cgroup is charged for too.
func (b Budget) Heap() int64 {
	if b.Limit == 0 {
		return 0
	}
	return max(b.Limit*9/10-reserved, b.Limit/2) - int64(b.Kernel)
}
