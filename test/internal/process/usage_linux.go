package process

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The figures below are zero for a process that has ended.

// CPU is the processor time that the process has used, kernel time included.
func (p *Process) CPU() time.Duration {
	var ts unix.Timespec
	clock := int32(^p.cmd.Process.Pid<<3 | 2) // What clock_getcpuclockid(3) gives.
	if unix.ClockGettime(clock, &ts) != nil {
		return 0
	}
	return time.Duration(ts.Nano())
}

// ResidentMiB is the memory that the process holds now.
func (p *Process) ResidentMiB() float64 { return p.statusMiB("VmRSS") }

// AnonymousMiB is the part of that which is not the program's file, and which the kernel cannot take back.
func (p *Process) AnonymousMiB() float64 { return p.statusMiB("RssAnon") }

// PeakMiB is the most memory that the process has held.
func (p *Process) PeakMiB() float64 { return p.statusMiB("VmHWM") }

// Descriptors is the number of open files and sockets.
func (p *Process) Descriptors() int {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.cmd.Process.Pid))
	return len(entries)
}

func (p *Process) statusMiB(field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}
