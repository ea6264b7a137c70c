// Package process runs the programs under test and keeps their output.
package process

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Process is a running or ended program whose output goes to a file.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start starts cmd with its output in a new file in logDir. A cmd.Stdout that is set stays as it is.
func Start(cmd *exec.Cmd, logDir string) (*Process, error) {
	log, err := os.CreateTemp(logDir, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, logPath: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Status tells how it ended.
		close(p.exited)
	}()
	return p, nil
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Kill ends the process and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended by itself.
	<-p.exited
}

// Discard is Kill for a process whose log is of no more use.
func (p *Process) Discard() {
	p.Kill()
	_ = os.Remove(p.logPath) // Its folder goes in the end anyway.
}

// Alive tells whether the process is still running.
func (p *Process) Alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Status is "running" or "exit N", where N is -1 after a signal.
func (p *Process) Status() string {
	if p.Alive() {
		return "running"
	}
	return fmt.Sprint("exit ", p.cmd.ProcessState.ExitCode())
}

// Log gives the output so far.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return "no log: " + err.Error()
	}
	return string(log)
}

// LogTail gives the end of the output, for an error message.
func (p *Process) LogTail() string {
	log := p.Log()
	return strings.TrimSpace(log[max(0, len(log)-600):])
}
