//go:build linux

// Package sandbox is three network namespaces joined by veth pairs, with no way out. Servers run on the node.
// Queries come from Pod, which owns 10.244.0.2 and up. The upstream resolvers live in Outside.
package sandbox

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

// Scratch is a folder in memory that only the sandbox sees.
const Scratch = "/run/lab"

// The environment tells a lab process where it is.
const (
	stateVariable  = "LAB_SANDBOX"
	cgroupVariable = "LAB_CGROUP"
)

//go:embed network.sh
var networkScript string

// The main thread stays on the node, since /proc/net shows its namespace.
func init() { runtime.LockOSThread() }

// Enter re-executes the lab as process 1 of new namespaces, so that everything it starts ends with it.
// It returns only inside them, or with an error.
func Enter() error {
	switch os.Getenv(stateVariable) {
	case "ready":
		return nil
	case "new":
		if out, err := exec.Command("sh", "-ec", networkScript).CombinedOutput(); err != nil {
			return fmt.Errorf("building the sandbox (needs iproute2): %w: %s", err, out)
		}
		return os.Setenv(stateVariable, "ready")
	}
	status, err := runInside()
	if err == nil {
		os.Exit(status)
	}
	return err
}

func runInside() (status int, err error) {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, unix.SIGTERM)
	defer stop()
	cgroup := fmt.Sprint("keeldns-lab-", os.Getpid())
	defer removeCgroup(cgroup) // The one thing that could outlive the namespaces.

	cmd := exec.CommandContext(interrupted, must.Get(os.Executable()), os.Args[1:]...)
	cmd.Env = append(os.Environ(), stateVariable+"=new", cgroupVariable+"="+cgroup)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID,
		Pdeathsig:  unix.SIGKILL,
	}
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		return 0, fmt.Errorf("creating namespaces (needs root): %w", err)
	}
	return cmd.ProcessState.ExitCode(), nil
}

// Command prepares a program to run in dir.
func Command(dir string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	return cmd
}

// Start starts a program on the node.
func Start(cmd *exec.Cmd) *process.Process { return must.Get(process.Start(cmd, Scratch)) }

// Confined gives a server the one capability that kubeadm's pod has, and those of the kernel tier if it asks for that.
func Confined(argv []string) []string {
	capabilities := "-all,+net_bind_service"
	if slices.Contains(argv, "-kernel-cache") {
		capabilities += ",+bpf,+net_admin"
	}
	return append([]string{"setpriv", "--bounding-set=" + capabilities}, argv...)
}

// OnServerCore is the start of a command line whose program gets core 0.
func OnServerCore() []string { return []string{"taskset", "-c", "0"} }

// OnBothCores is the start of a command line whose program gets core 0, and shares core 1 with the lab.
func OnBothCores() []string { return []string{"taskset", "-c", "0,1"} }

// LeaveServerCore moves the lab, and what it starts from now on, to core 1.
func LeaveServerCore() {
	must.Do(exec.Command("taskset", "-a", "-p", "-c", "1", strconv.Itoa(os.Getpid())).Run())
}
