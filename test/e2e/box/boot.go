//go:build linux

package box

import (
	"crypto/md5"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// machine is what the first process of a box needs to know.
type machine struct {
	Name, Nameserver string
	Cgroups          []hierarchy
}

// boot furnishes the new namespaces, and then becomes cat: a first process that ends with its input.
func (m *machine) boot() error {
	if os.Getpid() != 1 {
		return fmt.Errorf("box %s is not in namespaces of its own", m.Name)
	}
	runtime.LockOSThread() // Only this thread gets the cgroup namespace, and exec keeps only this thread.
	for _, step := range []func() error{m.enterCgroups, mountSystem, m.mountCgroups, m.writeEtc, pinKernelSettings} {
		if err := step(); err != nil {
			return err
		}
	}
	if err := unix.Sethostname([]byte(m.Name)); err != nil {
		return err
	}
	// Volumes reach containers by propagation. The host is cut off already.
	if err := mountAll(mount{target: "/", flags: unix.MS_REC | unix.MS_SHARED}); err != nil {
		return err
	}
	cat, err := exec.LookPath("cat")
	if err != nil {
		return err
	}
	signal.Ignore(unix.SIGCHLD) // So the kernel reaps the orphans.
	return unix.Exec(cat, []string{"cat"}, nil)
}

// enterCgroups makes the box's cgroups look like the root, which keeps the kubelet's below them.
func (m *machine) enterCgroups() error {
	for _, h := range m.Cgroups {
		if err := h.join(); err != nil {
			return err
		}
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("making a cgroup namespace: %w", err)
	}
	for _, h := range m.Cgroups {
		for _, step := range []func() error{h.child(daemons).create, h.child(daemons).join, h.delegate} {
			if err := step(); err != nil {
				return err
			}
		}
	}
	return nil
}

type mount struct {
	source, target, kind string
	flags                uintptr
	options              string
}

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("mounting %s on %s: %w", m.source, m.target, err)
		}
	}
	return nil
}

func memory(dir string) mount { return mount{"tmpfs", dir, "tmpfs", 0, "mode=755"} }

func mountSystem() error {
	mounts := []mount{
		{target: "/", flags: unix.MS_REC | unix.MS_PRIVATE},
		{source: "proc", target: "/proc", kind: "proc"},
		{source: "sysfs", target: "/sys", kind: "sysfs", flags: unix.MS_RDONLY},
		memory("/run"), memory("/var/lib"), memory("/var/log"),
	}
	for _, dir := range []string{"/proc/sys/fs", "/proc/sys/kernel", "/proc/sys/vm"} {
		mounts = append(mounts,
			mount{source: dir, target: dir, flags: unix.MS_BIND},
			mount{target: dir, flags: unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY})
	}
	return mountAll(mounts...)
}

func (m *machine) mountCgroups() error {
	if m.Cgroups[0].Controllers == "" {
		return mountAll(mount{source: "cgroup2", target: cgroupMount, kind: "cgroup2"})
	}
	if err := mountAll(memory(cgroupMount)); err != nil {
		return err
	}
	for _, h := range m.Cgroups {
		if err := os.Mkdir(h.mountPoint(), 0o755); err != nil {
			return err
		}
		if err := mountAll(mount{"cgroup", h.mountPoint(), "cgroup", 0, h.Controllers}); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) writeEtc() error {
	for _, dir := range []string{"/run/etc/upper", "/run/etc/work"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if err := mountAll(mount{"overlay", "/etc", "overlay", 0, "lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work"}); err != nil {
		return err
	}
	for file, text := range map[string]string{
		"/etc/resolv.conf": "nameserver " + m.Nameserver + "\n",
		"/etc/hosts":       "127.0.0.1 localhost " + m.Name + "\n",
		"/etc/machine-id":  fmt.Sprintf("%x\n", md5.Sum([]byte(m.Name))),
	} {
		if err := os.RemoveAll(file); err != nil { // It may be a link to a file of the host.
			return err
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// pinKernelSettings shows the kubelet the values that it would otherwise set, for the whole host, or die.
func pinKernelSettings() error {
	for setting, value := range map[string]string{
		"kernel/panic": "10", "kernel/panic_on_oops": "1", "vm/overcommit_memory": "1", "vm/panic_on_oom": "0",
		"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
	} {
		file := filepath.Join("/run/etc", filepath.Base(setting))
		if err := os.WriteFile(file, []byte(value+"\n"), 0o644); err != nil {
			return err
		}
		if err := mountAll(mount{source: file, target: "/proc/sys/" + setting, flags: unix.MS_BIND}); err != nil {
			return err
		}
	}
	return nil
}
