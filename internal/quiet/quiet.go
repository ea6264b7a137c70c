// Package quiet reads and writes a connection without telling Go's scheduler of the system calls, which cannot block.
// Telling it would wake the runtime's monitor thread for every message that reaches a process with little to do.
package quiet
