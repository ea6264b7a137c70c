//go:build linux

package box

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	cgroupMount = "/sys/fs/cgroup"
	// daemons is the child of a box's cgroup that holds what runs outside pods.
	daemons = "daemons"
)

// hierarchy is a cgroup in one hierarchy.
type hierarchy struct {
	Controllers string // As in /proc/self/cgroup. Empty for version 2.
	Dir         string
}

// ownCgroups finds where new cgroups go. Under version 1 that is below this process's own, whose limits then hold.
// Under version 2 a cgroup with processes cannot hand controllers down, so it is the nearest one above that does.
func ownCgroups() (own []hierarchy, err error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	unified := ""
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if h := (hierarchy{Controllers: fields[1]}); h.Controllers != "" {
			h.Dir = filepath.Join(h.mountPoint(), fields[2])
			own = append(own, h)
		} else {
			unified = filepath.Join(cgroupMount, fields[2])
		}
	}
	if _, err := os.Stat(filepath.Join(cgroupMount, "cgroup.controllers")); errors.Is(err, fs.ErrNotExist) {
		return own, nil // Version 1, perhaps with an idle version 2 beside it.
	}
	for dir := unified; strings.HasPrefix(dir, cgroupMount); dir = filepath.Dir(dir) {
		controllers, _ := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control")) // Without the file, there are none.
		if have := strings.Fields(string(controllers)); slices.Contains(have, "cpu") && slices.Contains(have, "memory") {
			return []hierarchy{{Dir: dir}}, nil
		}
	}
	return nil, errors.New("no cgroup above this process hands down the cpu and memory controllers")
}

func (h hierarchy) mountPoint() string {
	return filepath.Join(cgroupMount, strings.TrimPrefix(h.Controllers, "name="))
}

func (h hierarchy) child(name string) hierarchy {
	return hierarchy{h.Controllers, filepath.Join(h.Dir, name)}
}

func (h hierarchy) has(controller string) bool {
	return slices.Contains(strings.Split(h.Controllers, ","), controller)
}

func (h hierarchy) create() error {
	if err := os.Mkdir(h.Dir, 0o755); err != nil {
		return err
	}
	if !h.has("cpuset") {
		return nil
	}
	// A new cpuset is empty, and takes no process.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		all, err := os.ReadFile(filepath.Join(filepath.Dir(h.Dir), file))
		if err != nil {
			return err
		}
		if err := h.write(file, string(all)); err != nil {
			return err
		}
	}
	return nil
}

// delegate lets the children of a version 2 cgroup use its controllers.
func (h hierarchy) delegate() error {
	if h.Controllers != "" {
		return nil
	}
	controllers, err := os.ReadFile(filepath.Join(h.Dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	return h.write("cgroup.subtree_control", "+"+strings.Join(strings.Fields(string(controllers)), " +"))
}

// weighHeavily gives a cgroup ten times the usual claim on busy processors. All its boxes would otherwise count as
// one process, and stand still beside a build.
func (h hierarchy) weighHeavily() error {
	switch {
	case h.Controllers == "":
		return h.write("cpu.weight", "1000")
	case h.has("cpu"):
		return h.write("cpu.shares", "10240")
	}
	return nil
}

func (h hierarchy) join() error { return h.write("cgroup.procs", "0") }

func (h hierarchy) write(file, value string) error {
	return os.WriteFile(filepath.Join(h.Dir, file), []byte(value), 0)
}

func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(dir, entry.Name())))
		} else if entry.Name() == "freezer.state" {
			// A container that runc was holding still would not even die.
			err = errors.Join(err, hierarchy{Dir: dir}.write(entry.Name(), "THAWED"))
		}
	}
	return errors.Join(err, os.Remove(dir))
}
