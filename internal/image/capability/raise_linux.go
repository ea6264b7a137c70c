package capability

import (
	"fmt"
	"os"
	"runtime/debug"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Raise makes the process's permitted capabilities effective, on all of its threads.
func Raise() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return fmt.Errorf("reading the process's capabilities: %w", err)
	}
	if sets[0].Effective == sets[0].Permitted && sets[1].Effective == sets[1].Permitted {
		return nil
	}
	// Go takes a file with capabilities for a setuid one, and would print no stack after a panic.
	if os.Getenv("GOTRACEBACK") == "none" {
		debug.SetTraceback("single")
	}
	sets[0].Effective, sets[1].Effective = sets[0].Permitted, sets[1].Permitted
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets[0])), 0); errno != 0 {
		return fmt.Errorf("turning on the process's capabilities: %w", errno)
	}
	return nil
}
