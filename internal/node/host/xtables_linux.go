package host

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A table of iptables-legacy is one blob of rules, which socket options read and replace whole. The layouts are those
// of linux/netfilter/x_tables.h, ip_tables.h and ip6_tables.h on a 64-bit machine.
const (
	getInfo, getEntries     = 64, 65
	setReplace, addCounters = 64, 65

	extensionHeader = 32 // Of a match or a target: its size, name and revision.
	counterSize     = 16
	verdictAccept   = -2
)

// legacyFamily is what differs between ip_tables and ip6_tables.
type legacyFamily struct {
	domain, level int
	names         string // The file that lists the tables in use.
	// These are offsets in a rule: of the protocol, of the two offsets of its target and its end, and of its matches.
	protocol, offsets, matches int
}

func (f family) legacy() legacyFamily {
	if f.is4() {
		return legacyFamily{unix.AF_INET, unix.SOL_IP, "/proc/net/ip_tables_names", 80, 88, 112}
	}
	return legacyFamily{unix.AF_INET6, unix.SOL_IPV6, "/proc/net/ip6_tables_names", 128, 140, 168}
}

// legacyInfo is struct ipt_getinfo. Heads and Policies are the offsets of each hook's first and last rule.
type legacyInfo struct {
	Name            [32]byte
	Hooks           uint32
	Heads, Policies [unix.NF_INET_NUMHOOKS]uint32
	Count, Size     uint32
}

type legacyTable struct {
	legacyFamily
	legacyInfo
	rules []legacyRule
}

type legacyRule struct {
	at    uint32
	bytes []byte
}

func (f legacyFamily) call(trap uintptr, option int, data []byte) error {
	fd, err := unix.Socket(f.domain, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0) // A raw one would need NET_RAW.
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var errno unix.Errno
	if size := uint32(len(data)); trap == unix.SYS_GETSOCKOPT {
		_, _, errno = unix.Syscall6(trap, uintptr(fd), uintptr(f.level), uintptr(option), uintptr(unsafe.Pointer(&data[0])), uintptr(unsafe.Pointer(&size)), 0)
	} else {
		_, _, errno = unix.Syscall6(trap, uintptr(fd), uintptr(f.level), uintptr(option), uintptr(unsafe.Pointer(&data[0])), uintptr(size), 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// info gives the zero value for a table that the kernel does not have.
func (f legacyFamily) info(name string) (info legacyInfo, err error) {
	data := make([]byte, binary.Size(info))
	copy(data, name)
	if err = f.call(unix.SYS_GETSOCKOPT, getInfo, data); err == nil {
		_, err = binary.Decode(data, binary.NativeEndian, &info)
	}
	if errors.Is(err, unix.ENOPROTOOPT) || errors.Is(err, unix.EAFNOSUPPORT) {
		return info, nil
	}
	return info, unlessMissing(err)
}

// request begins with the table's name and a number, as those for its entries and its counters do.
func (t *legacyTable) request(number uint32) []byte {
	return append(binary.NativeEndian.AppendUint32(slices.Clone(t.Name[:]), number), 0, 0, 0, 0)
}

func (f legacyFamily) read(name string) (t *legacyTable, err error) {
	t = &legacyTable{legacyFamily: f}
	if t.legacyInfo, err = f.info(name); err != nil || t.Size == 0 {
		return t, err
	}
	data := append(t.request(t.Size), make([]byte, t.Size)...)
	if err := f.call(unix.SYS_GETSOCKOPT, getEntries, data); err != nil {
		return nil, err
	}
	for blob, at := data[len(data)-int(t.Size):], uint32(0); len(blob) > 0; {
		size := binary.NativeEndian.Uint16(blob[f.offsets+2:]) // The kernel has checked it.
		t.rules = append(t.rules, legacyRule{at, blob[:size]})
		blob, at = blob[size:], at+uint32(size)
	}
	return t, nil
}

// chain returns the rules of a hook, of which the last is its policy.
func (t *legacyTable) chain(hook int) []legacyRule {
	return slices.DeleteFunc(slices.Clone(t.rules), func(r legacyRule) bool { return r.at < t.Heads[hook] || r.at > t.Policies[hook] })
}

func (f legacyFamily) target(rule []byte) []byte {
	return rule[binary.NativeEndian.Uint16(rule[f.offsets:]):]
}

// verdict is negative for accept, drop and return, and otherwise the offset to jump to. A named target has none.
func (f legacyFamily) verdict(rule []byte) (verdict int32, ok bool) {
	target := f.target(rule)
	if target[2] != 0 {
		return 0, false
	}
	return int32(binary.NativeEndian.Uint32(target[extensionHeader:])), true
}

func (f legacyFamily) comment(rule []byte) string {
	for matches := rule[f.matches : len(rule)-len(f.target(rule))]; len(matches) > 0; matches = matches[binary.NativeEndian.Uint16(matches):] {
		if unix.ByteSliceToString(matches[2:extensionHeader]) == "comment" {
			return unix.ByteSliceToString(matches[extensionHeader:])
		}
	}
	return ""
}

// namesAddress reports whether the address is the rule's source or destination.
func namesAddress(rule []byte, address netip.Addr) bool {
	size := address.BitLen() / 8
	return bytes.Equal(rule[:size], address.AsSlice()) || bytes.Equal(rule[size:2*size], address.AsSlice())
}

func extension(name string, data []byte) []byte {
	e := make([]byte, extensionHeader+(len(data)+7)&^7)
	binary.NativeEndian.PutUint16(e, uint16(len(e)))
	copy(e[2:], name)
	copy(e[extensionHeader:], data)
	return e
}

func (f legacyFamily) encode(o opening) []byte {
	rule, size := make([]byte, f.matches), o.address.BitLen()/8
	ports, side := [6]uint16{0, math.MaxUint16, o.port, o.port}, size // Two ranges, and no options.
	if o.hook == unix.NF_INET_LOCAL_OUT {
		ports, side = [6]uint16{o.port, o.port, 0, math.MaxUint16}, 0
	}
	copy(rule[side:], o.address.AsSlice())
	copy(rule[side+2*size:], bytes.Repeat([]byte{0xff}, size))
	if binary.NativeEndian.PutUint16(rule[f.protocol:], uint16(o.number)); o.address.Is6() {
		rule[f.protocol+3] = 1 // IP6T_F_PROTO.
	}
	var comment [256]byte
	copy(comment[:], o.comment)
	portData, _ := binary.Append(nil, binary.NativeEndian, ports)
	verdict, _ := binary.Append(nil, binary.NativeEndian, int32(verdictAccept))
	rule = slices.Concat(rule, extension(o.name, portData), extension("comment", comment[:]))
	binary.NativeEndian.PutUint16(rule[f.offsets:], uint16(len(rule)))
	rule = append(rule, extension("", verdict)...)
	binary.NativeEndian.PutUint16(rule[f.offsets+2:], uint16(len(rule)))
	return rule
}

// edit puts rules at the heads of hooks, and deletes the chosen ones. The lock file of iptables is root's alone, but the
// kernel refuses, with EAGAIN, whoever would replace a table whose number of rules has changed since it was read.
func (t *legacyTable) edit(added map[int][][]byte, deleted func(rule []byte) bool) (changed bool, err error) {
	var (
		next   = t.legacyInfo
		blob   []byte
		moved  = map[uint32]uint32{}
		placed []int // The offsets of the new blob's rules.
		origin []int // Of each, its index in the old one, or -1.
	)
	place := func(rule []byte, from int) {
		placed, origin = append(placed, len(blob)), append(origin, from)
		blob = append(blob, rule...)
	}
	for i, rule := range t.rules {
		moved[rule.at] = uint32(len(blob))
		for hook := range t.Heads {
			if t.Hooks&(1<<hook) != 0 && t.Heads[hook] == rule.at {
				next.Heads[hook] = uint32(len(blob))
				for _, rule := range added[hook] {
					place(rule, -1)
					changed = true
				}
			}
			if t.Hooks&(1<<hook) != 0 && t.Policies[hook] == rule.at {
				next.Policies[hook] = uint32(len(blob))
			}
		}
		if deleted(rule.bytes) {
			changed = true
		} else {
			place(rule.bytes, i)
		}
	}
	if !changed {
		return false, nil
	}
	for _, at := range placed {
		if to, ok := t.verdict(blob[at:]); ok && to >= 0 {
			binary.NativeEndian.PutUint32(t.target(blob[at:])[extensionHeader:], moved[uint32(to)])
		}
	}
	if err := t.replace(next, blob, origin); err != nil {
		return false, fmt.Errorf("iptables-legacy's table %s: %w", unix.ByteSliceToString(t.Name[:]), err)
	}
	return true, nil
}

func (t *legacyTable) replace(next legacyInfo, blob []byte, origin []int) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	counted := make([]byte, counterSize*len(t.rules)) // The kernel writes the old rules' counters here.
	pinner.Pin(&counted[0])
	header, _ := binary.Append(nil, binary.NativeEndian, struct {
		Name               [32]byte
		Hooks, Count, Size uint32
		Heads, Policies    [unix.NF_INET_NUMHOOKS]uint32
		OldCount           uint32
		OldCounters        uint64
	}{
		t.Name, t.Hooks, uint32(len(origin)), uint32(len(blob)), next.Heads, next.Policies,
		uint32(len(t.rules)), uint64(uintptr(unsafe.Pointer(&counted[0]))),
	})
	if err := t.call(unix.SYS_SETSOCKOPT, setReplace, append(header, blob...)); err != nil {
		return err
	}
	counters := t.request(uint32(len(origin)))
	for _, from := range origin {
		if counters = append(counters, make([]byte, counterSize)...); from >= 0 {
			copy(counters[len(counters)-counterSize:], counted[from*counterSize:])
		}
	}
	_ = t.call(unix.SYS_SETSOCKOPT, addCounters, counters) // The rules work without their history.
	return nil
}
