// Package quiet does I/O without waking the Go runtime's monitor thread, which a system call that the scheduler hears
// of does for every message that reaches a process with little to do.
package quiet
