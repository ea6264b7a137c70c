//go:build linux

package box

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

const jobVariable = "KEELDNS_BOX_JOB"

var errNoInit = errors.New("TestMain must call box.Init first")

// job has one of its fields set.
type job struct {
	Box   *machine
	Sweep *leftovers
}

// Init must come first in TestMain. It does not return in a process that this package has started.
func Init() {
	text, isChild := os.LookupEnv(jobVariable)
	if !isChild {
		return
	}
	var j job
	err := json.Unmarshal([]byte(text), &j)
	switch {
	case j.Box != nil:
		err = j.Box.boot()
	case j.Sweep != nil:
		err = j.Sweep.sweepAtEnd()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// child is this program, started again to do a job. It lasts as long as its standard input.
type child struct {
	cmd        *exec.Cmd
	lifeline   io.Closer
	complaints bytes.Buffer
}

// startChild returns once the child has sent back a byte, as it does when it is ready.
func startChild(j job, namespaces uintptr) (*child, error) {
	if _, isChild := os.LookupEnv(jobVariable); isChild {
		return nil, errNoInit // Each child would run the tests again, and start another.
	}
	text, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	c := &child{cmd: exec.Command("/proc/self/exe")}
	c.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), jobVariable + "=" + string(text)}
	c.cmd.Stderr = &c.complaints
	// A session of its own keeps Ctrl-C, and a signal to the test's group, away from it.
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Setsid: true}
	in, err := c.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	c.lifeline = in
	out, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	ping := []byte{'\n'}
	if _, err = in.Write(ping); err == nil {
		_, err = io.ReadFull(out, ping)
	}
	if err == nil && ping[0] != '\n' {
		err = errNoInit // That is the start of a test's report.
	}
	if err != nil {
		return nil, errors.Join(err, c.stop())
	}
	return c, nil
}

func (c *child) stop() error {
	c.lifeline.Close()
	if err := c.cmd.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(c.complaints.Bytes()))
	}
	return nil
}
