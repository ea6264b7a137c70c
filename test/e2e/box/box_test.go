//go:build e2e && linux

package box

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/test/internal/wait"
)

const ownerVariable = "BOX_TEST_OWNER"

// forgetful is a name under which this program does not call Init, and neither do its children.
const forgetful = "forgetful"

func TestMain(m *testing.M) {
	if filepath.Base(must(os.Executable())) == forgetful {
		_, err := NewSite()
		fmt.Println(err)
		return
	}
	Init()
	if os.Getenv(ownerVariable) != "" {
		ownSite()
		return
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ownSite makes a box with a daemon in a cgroup of its own, prints the paths that exist because of it, and waits.
func ownSite() {
	site := must(NewSite())
	b := must(site.New("one", "192.0.2.1"))
	must(b.Run("", "sh", "-ec", `for d in /sys/fs/cgroup/daemons /sys/fs/cgroup/*/daemons; do if [ -d "$d" ]; then mkdir "$d/pod"; fi; done
		setsid sleep 600 >/dev/null 2>&1 &`))
	paths := []string{site.Dir, b.Path("")}
	for _, h := range site.cgroups {
		paths = append(paths, filepath.Join(h.Dir, "one", daemons, "pod"), h.Dir)
	}
	must(os.Stdout.Write(must(json.Marshal(paths))))
	must(io.Copy(io.Discard, os.Stdin))
}

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	owner := exec.Command(must(os.Executable()))
	owner.Env, owner.Stderr = append(os.Environ(), ownerVariable+"=1"), os.Stderr
	defer must(owner.StdinPipe()).Close()
	out := json.NewDecoder(must(owner.StdoutPipe()))
	var paths []string
	if err := errors.Join(owner.Start(), out.Decode(&paths)); err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		must(os.Stat(path))
	}
	if err := owner.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = owner.Wait() // It was killed.
	for _, path := range paths {
		if !wait.Until(time.Minute, func() bool { _, err := os.Stat(path); return errors.Is(err, fs.ErrNotExist) }) {
			t.Errorf("%s is left", path)
		}
	}
}

func TestATestMainWithoutInitIsToldSo(t *testing.T) {
	program := filepath.Join(t.TempDir(), forgetful)
	if err := os.WriteFile(program, must(os.ReadFile(must(os.Executable()))), 0o700); err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command(program).CombinedOutput()
	if want := "starting the sweeper: TestMain must call box.Init first\n"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}

func TestABoxIsAMachineOfItsOwn(t *testing.T) {
	site := must(NewSite())
	defer func() {
		if err := site.Close(); err != nil {
			t.Error(err)
		}
	}()
	b := must(site.New("one", "192.0.2.1"))
	for name, c := range map[string]struct{ script, want string }{
		"name":            {"uname -n", "one"},
		"resolver":        {"cat /etc/resolv.conf", "nameserver 192.0.2.1"},
		"no way out":      {"ip route show table all; ip -oneline link show up", ""},
		"kernel settings": {"cd /proc/sys; for f in vm/swappiness kernel/pid_max fs/file-max net/ipv4/ip_forward; do if /usr/bin/test -w $f; then echo $f; fi; done", "net/ipv4/ip_forward"},
		"cgroups":         {"grep -E -m1 'memory|^0:' /proc/self/cgroup | cut -d: -f3", "/daemons"},
		"orphans":         {"(sleep 0 & echo $! >/run/orphan); while [ -e /proc/$(cat /run/orphan) ]; do sleep 0.01; done", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := b.Run("", "timeout", "60", "sh", "-ec", c.script); err != nil || strings.TrimSpace(got) != c.want {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}
