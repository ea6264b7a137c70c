//go:build linux

package kernel

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// loaded is the program in the kernel, with the memory that it shares.
type loaded struct {
	program  object
	table    []byte
	versions *versions
}

func loadProgram(l layout, h *hasher) (_ *loaded, err error) {
	if err := probeTCX(); err != nil { // No interface may match yet, and it should be known at the start.
		return nil, fmt.Errorf("asking for tcx programs: %w", err)
	}
	var maps []object // The program and the mappings keep them alive.
	defer func() {
		for _, m := range maps {
			m.close()
		}
	}()
	create := func(name string, kind uint32, size int, flags uint32) int {
		m, failure := createArray(name, kind, size, flags)
		if failure != nil {
			err = fmt.Errorf("creating the map %s: %w", name, failure)
		} else {
			maps = append(maps, m)
		}
		return int(m)
	}
	const versionsSize = int(unsafe.Sizeof(versions{}))
	p := &program{
		layout: l, hasher: h,
		tableMap:    create("keeldns_table", unix.BPF_MAP_TYPE_ARRAY, l.size, unix.BPF_F_MMAPABLE),
		versionsMap: create("keeldns_version", unix.BPF_MAP_TYPE_ARRAY, versionsSize, unix.BPF_F_MMAPABLE),
		scratchMap:  create("keeldns_scratch", unix.BPF_MAP_TYPE_PERCPU_ARRAY, int(unsafe.Sizeof(scratch{})), 0),
	}
	if err != nil {
		return nil, err
	}
	result := new(loaded)
	if result.program, err = loadClassifier("keeldns", p.assemble()); err != nil {
		return nil, fmt.Errorf("loading the program: %w", err)
	}
	share := func(fd, size int) ([]byte, error) {
		return unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	var words []byte
	if result.table, err = share(p.tableMap, l.size); err == nil {
		words, err = share(p.versionsMap, versionsSize)
	}
	if err != nil {
		result.close()
		return nil, fmt.Errorf("mapping the table: %w", err)
	}
	result.versions = view[versions](words)
	return result, nil
}

// close leaves the versions mapped, since Signals go on pointing at them.
func (l *loaded) close() {
	l.program.close()
	_ = unix.Munmap(l.table) // It fails only if there is none.
}

// explain tells missing rights from a kernel that cannot do what is needed.
func explain(err error) *Unavailable {
	if missing := missingCapabilities(); len(missing) > 0 {
		return &Unavailable{NoCapabilities, fmt.Errorf("the process lacks %s", strings.Join(missing, " and "))}
	}
	if errors.Is(err, unix.EPERM) {
		return &Unavailable{NoCapabilities, fmt.Errorf("a user namespace, seccomp or a security module forbids eBPF: %w", err)}
	}
	return &Unavailable{WrongKernel, fmt.Errorf("it needs Linux 6.6 or later, with eBPF and tcx: %w", err)}
}

func missingCapabilities() (missing []string) {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil {
		return nil
	}
	has := func(capability int) bool { return sets[capability/32].Effective&(1<<(capability%32)) != 0 }
	if !has(unix.CAP_BPF) && !has(unix.CAP_SYS_ADMIN) {
		missing = append(missing, "CAP_BPF")
	}
	if !has(unix.CAP_NET_ADMIN) && !has(unix.CAP_SYS_ADMIN) {
		missing = append(missing, "CAP_NET_ADMIN")
	}
	return missing
}
