// Package kernel gives the reply table's replies again from an eBPF program, so that queries need not reach the process.
//
// The program knows nothing of DNS. It finds a packet's destination and bytes in memory that it shares with the
// process (layout.go), and turns the packet around (steps.go). The process fills that memory without system calls
// (store.go), and keeps the program on the right interfaces (network.go).
package kernel

import (
	"fmt"
	"path"
	"time"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
)

// Lease is the longest that the program goes on answering for a process that hangs.
const Lease = 3 * time.Second

// Options say where a Table answers, and with what.
type Options struct {
	// Interfaces are names, or patterns as for path.Match.
	Interfaces []string
	// Bytes bounds the shared memory and the process's own notes on it together.
	Bytes   int
	Log     logging.Logger
	Metrics *metrics.Registry
}

// Reason is a word for why there is no Table, fit for a metric's label.
type Reason string

// The reasons.
const (
	BadPattern     Reason = "pattern"
	WrongPlatform  Reason = "platform"
	NoCapabilities Reason = "capabilities"
	WrongKernel    Reason = "kernel"
)

// Unavailable is the error of Open.
type Unavailable struct {
	Reason Reason
	Cause  error
}

func (u *Unavailable) Error() string { return u.Cause.Error() }

func (u *Unavailable) Unwrap() error { return u.Cause }

// CheckPatterns returns an error for the first that could never match an interface.
func CheckPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return fmt.Errorf("%q is neither an interface's name nor a pattern such as cali*", pattern)
		}
	}
	return nil
}
