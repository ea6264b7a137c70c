//go:build linux

// Package box makes machines out of namespaces. A box has its own network with no way out, its own processes, /etc,
// /run, /var/lib and /var/log, and cannot change the host's kernel settings.
//
// Nothing outlives the process that made it, however that ends: each box, and the sweeper that removes what is on the
// host, waits for the end of a pipe from that process.
package box

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Box is one machine.
type Box struct {
	Name    string
	site    *Site
	cgroups []hierarchy
	init    *child
}

// New starts a box whose resolv.conf names the given server.
func (s *Site) New(name, nameserver string) (*Box, error) {
	b := &Box{Name: name, site: s}
	for _, h := range s.cgroups {
		h = h.child(name)
		if err := h.create(); err != nil {
			return nil, err
		}
		b.cgroups = append(b.cgroups, h)
	}
	const namespaces = unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
	var err error
	if b.init, err = startChild(job{Box: &machine{name, nameserver, b.cgroups}}, namespaces); err != nil {
		return nil, fmt.Errorf("starting box %s: %w", name, err)
	}
	s.boxes = append(s.boxes, b)
	return b, nil
}

// PID is the host's number for the box's first process.
func (b *Box) PID() int { return b.init.cmd.Process.Pid }

// Path is where the host finds a file of the box.
func (b *Box) Path(file string) string { return fmt.Sprintf("/proc/%d/root%s", b.PID(), file) }

// Command prepares a program to run in the box, in the site's folder, with nothing of the environment but PATH.
func (b *Box) Command(argv ...string) *exec.Cmd {
	// The cgroups come first, since from inside their namespace a process could not leave the host's.
	script := ""
	for i := range b.cgroups {
		script += fmt.Sprintf(`echo 0 >"$CGROUP_%d"; `, i)
	}
	cmd := exec.Command("sh", slices.Concat([]string{"-ec", script + `exec "$@"`, "sh",
		"nsenter", "--target", strconv.Itoa(b.PID()), "--net", "--mount", "--uts", "--ipc", "--pid", "--cgroup",
		"env", "--chdir", b.site.Dir}, argv)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.site.Dir}
	for i, h := range b.cgroups {
		cmd.Env = append(cmd.Env, fmt.Sprintf("CGROUP_%d=%s", i, filepath.Join(h.child(daemons).Dir, "cgroup.procs")))
	}
	return cmd
}

// Run runs a program in the box, and gives what it printed. Its complaints are in the error.
func (b *Box) Run(input string, argv ...string) (string, error) {
	return output(b.Command(argv...), input, b.Name+": "+strings.Join(argv, " "))
}

// IP runs lines of ip(8) on the box's network. In them, "netns PID" means the box with that PID.
func (b *Box) IP(lines ...string) error {
	cmd := exec.Command("nsenter", "--target", strconv.Itoa(b.PID()), "--net", "ip", "-batch", "-")
	_, err := output(cmd, strings.Join(lines, "\n")+"\n", fmt.Sprintf("%s: ip %q", b.Name, lines))
	return err
}

// OnNetwork runs f on a thread in the box's network. The sockets that it opens stay there, and /proc/sys/net is the box's.
func (b *Box) OnNetwork(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked: the thread ends with the goroutine.
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", b.PID()))
		if err == nil {
			err = errors.Join(unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET), namespace.Close())
		}
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

// Dial connects from the box's network. The address must be numeric, since another thread would look a name up.
func (b *Box) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = b.OnNetwork(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

func output(cmd *exec.Cmd, input, what string) (string, error) {
	var complaints bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", what, err, out, bytes.TrimSpace(complaints.Bytes()))
	}
	return string(out), err
}
