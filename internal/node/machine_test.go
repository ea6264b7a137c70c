//go:build e2e && linux

package node_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// binary is keeldns, built once for all tests.
var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "keeldns-node")
	if err == nil {
		err = os.Chmod(folder, 0o755)
	}
	if binary = filepath.Join(folder, "keeldns"); err == nil {
		build := exec.Command("go", "build", "-o", binary, "../../cmd/keeldns")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, "building keeldns:", err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(folder)
	os.Exit(status)
}

// machine is a network namespace with no way out, held by a thread that lasts as long as the test.
type machine struct {
	t      *testing.T
	thread int
	work   chan func()
}

func newMachine(t *testing.T) *machine {
	m, made := &machine{t: t, work: make(chan func())}, make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so the thread ends with the goroutine.
		m.thread = unix.Gettid()
		made <- unix.Unshare(unix.CLONE_NEWNET)
		for f := range m.work {
			f()
		}
	}()
	if err := <-made; err != nil {
		t.Fatalf("making a network namespace, which needs root: %v", err)
	}
	t.Cleanup(func() { close(m.work) })
	m.sh("ip link set lo up; echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad")
	return m
}

// do runs f on the machine. Sockets and processes that it makes stay there.
func (m *machine) do(f func()) {
	done := make(chan struct{})
	m.work <- func() { f(); close(done) }
	<-done
}

// enter moves the calling goroutine to the machine for good.
func (m *machine) enter() {
	runtime.LockOSThread()
	namespace, err := os.Open(fmt.Sprintf("/proc/self/task/%d/ns/net", m.thread))
	if err == nil {
		defer namespace.Close()
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
	}
	if err != nil {
		panic(err) // Going on would send packets from the real machine.
	}
}

func (m *machine) try(script string) (output string, err error) {
	m.do(func() {
		var bytes []byte
		bytes, err = exec.Command("sh", "-ec", script).CombinedOutput()
		output = string(bytes)
	})
	return output, err
}

func (m *machine) sh(script string) string {
	m.t.Helper()
	output, err := m.try(script)
	if err != nil {
		m.t.Fatalf("%s: %v: %s", script, err, output)
	}
	return output
}

// attach joins another machine to this one, as host 2 of the networks 10.244.N.0/24 and fd00:N::/64.
func (m *machine) attach(other *machine, n int) {
	fill := strings.NewReplacer("N", strconv.Itoa(n), "PEER", strconv.Itoa(other.thread)).Replace
	m.sh(fill(`ip link add vethN type veth peer name eth0 netns PEER
		ip addr add 10.244.N.1/24 dev vethN; ip addr add fd00:N::1/64 dev vethN nodad; ip link set vethN up`))
	other.sh(fill(`ip addr add 10.244.N.2/24 dev eth0; ip addr add fd00:N::2/64 dev eth0 nodad; ip link set eth0 up
		ip route add default via 10.244.N.1; ip route add default via fd00:N::1`))
	m.checksumInSoftware(fill("vethN"))
	other.checksumInSoftware("eth0")
}

// checksumInSoftware makes the link's other end verify checksums, which a veth otherwise takes on trust.
func (m *machine) checksumInSoftware(link string) {
	m.do(func() {
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
		defer unix.Close(fd)
		var request struct {
			name  [unix.IFNAMSIZ]byte
			value *[2]uint32
			_     [16]byte
		}
		request.value = &[2]uint32{unix.ETHTOOL_STXCSUM}
		copy(request.name[:], link)
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
			m.t.Errorf("turning off the offload of %s: %v", link, errno)
		}
	})
}

// program is a process with a folder of its own.
type program struct {
	t      *testing.T
	cmd    *exec.Cmd
	folder string
	ended  chan struct{}
}

// start runs a program as a pod would be: not as root, and with only the given capabilities.
func (m *machine) start(files map[string]string, capabilities []uintptr, argv ...string) *program {
	m.t.Helper()
	folder, err := os.MkdirTemp(filepath.Dir(binary), "")
	must(m.t, err)
	must(m.t, os.Chmod(folder, 0o777))
	p := &program{t: m.t, cmd: exec.Command(argv[0], argv[1:]...), folder: folder, ended: make(chan struct{})}
	for name, text := range files {
		p.write(name, text)
	}
	log, err := os.Create(filepath.Join(folder, "log"))
	must(m.t, err)
	defer log.Close()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = folder, log, log
	p.cmd.Env = []string{"KUBE_DNS_SERVICE_HOST=" + kubeDNS, "UP_SERVICE_HOST=" + upstream, "FALL_BACK_SERVICE_HOST=" + fallback}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65532, Gid: 65532}, AmbientCaps: capabilities, Pdeathsig: unix.SIGKILL}
	m.do(func() { err = p.cmd.Start() })
	must(m.t, err)
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	m.t.Cleanup(func() {
		if p.stop(unix.SIGKILL); m.t.Failed() {
			m.t.Logf("%v:\n%s", argv[1:], p.log())
		}
	})
	return p
}

func (p *program) write(name, text string) {
	path := filepath.Join(p.folder, name)
	must(p.t, os.WriteFile(path+".new", []byte(text), 0o644))
	must(p.t, os.Rename(path+".new", path))
}

func (p *program) log() string {
	text, _ := os.ReadFile(filepath.Join(p.folder, "log"))
	return string(text)
}

func (p *program) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) } // It may have ended.

func (p *program) stop(signal syscall.Signal) (status int) {
	p.signal(signal)
	return p.wait()
}

func (p *program) wait() (status int) {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatal("the program does not end")
	}
	return p.cmd.ProcessState.ExitCode()
}

const patience = 20 * time.Second

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(patience); !ok(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("it never happens that %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
