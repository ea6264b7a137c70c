//go:build linux

package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const cgroupMount = "/sys/fs/cgroup"

// UnderMemoryLimit makes the lab's cgroup, and gives the start of a command line whose program runs in it.
func UnderMemoryLimit(mib int) ([]string, error) {
	parent, limitFile, err := memoryCgroup()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(parent, os.Getenv(cgroupVariable))
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, limitFile), []byte(strconv.Itoa(mib<<20)), 0); err != nil {
		return nil, err
	}
	// A pod has no swap. Each version has one of these files, if it accounts for swap at all.
	for file, limit := range map[string]int{"memory.swap.max": 0, "memory.memsw.limit_in_bytes": mib << 20} {
		_ = os.WriteFile(filepath.Join(dir, file), []byte(strconv.Itoa(limit)), 0)
	}
	return []string{"sh", "-ec", `echo $$ >"$0"; exec "$@"`, filepath.Join(dir, "cgroup.procs")}, nil
}

func removeCgroup(name string) {
	if parent, _, err := memoryCgroup(); err == nil {
		_ = os.Remove(filepath.Join(parent, name)) // Most commands make none.
	}
}

// memoryCgroup finds the nearest cgroup that can have a child with a memory limit: under version 1 this process's own,
// so that its limits go on holding, and under version 2 the nearest one above that hands the controller down.
func memoryCgroup() (dir, limitFile string, err error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", "", err
	}
	unified := ""
	for line := range strings.Lines(string(memberships)) {
		switch fields := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			return filepath.Join(cgroupMount, "memory", fields[2]), "memory.limit_in_bytes", nil
		case fields[1] == "":
			unified = filepath.Join(cgroupMount, fields[2])
		}
	}
	for dir := unified; strings.HasPrefix(dir, cgroupMount); dir = filepath.Dir(dir) {
		controllers, _ := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control")) // Without the file, there are none.
		if slices.Contains(strings.Fields(string(controllers)), "memory") {
			return dir, "memory.max", nil
		}
	}
	return "", "", errors.New("no cgroup with the memory controller")
}
