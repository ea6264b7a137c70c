//go:build linux && e2e

// Package kernel_test runs the server with -kernel-cache on real interfaces, in namespaces of its own.
package kernel_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/internal/selfsigned"
	"github.com/keeldns/keeldns/test/internal/upstream"
	"github.com/keeldns/keeldns/test/internal/wait"
)

const (
	// serverVariable holds the server's path, and says that the tests are in their namespaces.
	serverVariable = "KERNEL_TEST_SERVER"
	patience       = 20 * time.Second
	allRights      = ",+bpf,+net_admin"
	web            = "web.shop.svc.cluster.local."
)

func TestMain(m *testing.M) {
	if os.Getenv(serverVariable) != "" && os.Getpid() == 1 {
		m.Run()
	} else if err := runInNamespaces(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runInNamespaces() error {
	dir, err := os.MkdirTemp("", "kernel")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server := filepath.Join(dir, "keeldns")
	if out, err := exec.Command("go", "build", "-o", server, "../../../cmd/keeldns").CombinedOutput(); err != nil {
		return fmt.Errorf("building the server: %w\n%s", err, out)
	}
	const prepare = `mount -t tmpfs tmpfs /run; touch /run/resolv.conf
		target=$(readlink -m /etc/resolv.conf); case $target in /run/*) mkdir -p "${target%/*}"; touch "$target";; esac
		mount --bind /run/resolv.conf /etc/resolv.conf; exec "$@"`
	cmd := exec.Command("unshare", append([]string{"--net", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", prepare, "sh"}, os.Args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), serverVariable+"="+server), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}

// place is where a server runs, and how the pod reaches it.
type place struct{ name, namespace, interfaces, v4, v6 string }

func onNode() place        { return place{"node", "node", "veth*", "10.244.1.1", "fd00:1::1"} }
func behindService() place { return place{"service", "dns", "eth0", "10.96.0.10", "fd00:96::10"} }

// stage is a network with an upstream, and then a server.
type stage struct {
	testing.TB
	place
	dir    string
	server *process.Process
}

func newStage(tb testing.TB, p place) *stage {
	s := &stage{TB: tb, place: p, dir: tb.TempDir()}
	// The test cache knows only of the files that the tests look at, not of those that the server is built from.
	s.must(filepath.WalkDir("../../../internal", func(_ string, _ fs.DirEntry, err error) error { return err }))
	s.must(os.CopyFS(s.dir, os.DirFS("testdata")))
	tb.Cleanup(func() { s.sh("ip link del eth0; ip -all netns del") })
	s.sh(". ./network.sh")
	certificate, err := selfsigned.New()
	s.must(err)
	outside, err := upstream.Listen("10.244.1.2", "10.244.1.2:5300", "10.244.1.2:5853", certificate.Showing())
	s.must(err)
	tb.Cleanup(func() { _ = outside.Close() })
	return s
}

func (s *stage) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *stage) sh(script string) string {
	s.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = s.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (s *stage) eventually(what string, ok func() bool) {
	if s.Helper(); !wait.Until(patience, ok) {
		s.Fatalf("not seen: %s\n%s", what, s.server.LogTail())
	}
}

// start runs the server with the tier, and with no more capabilities than that needs.
func (s *stage) start() *stage { return s.startWith(allRights, "-kernel-cache", s.interfaces) }

func (s *stage) startWith(capabilities string, flags ...string) *stage {
	cmd := exec.Command("ip", append([]string{
		"netns", "exec", s.namespace, "setpriv", "--bounding-set=-all,+net_bind_service" + capabilities,
		os.Getenv(serverVariable), "-objects", "objects.yaml",
	}, flags...)...)
	cmd.Dir = s.dir
	var err error
	s.server, err = process.Start(cmd, s.TempDir())
	s.must(err)
	s.Cleanup(s.server.Kill)
	s.eventually("the start", func() bool { return strings.Contains(s.server.Log(), "keeldns-") })
	s.eventually("a first answer", func() bool {
		m, err := exchange(s.v4, new(dns.Msg).SetQuestion("shop.svc.cluster.local.", dns.TypeA), time.Second)
		return err == nil && m.Rcode == dns.RcodeSuccess
	})
	return s
}

func exchange(server string, query *dns.Msg, timeout time.Duration) (*dns.Msg, error) {
	reply, _, err := (&dns.Client{Timeout: timeout}).Exchange(query, net.JoinHostPort(server, "53"))
	return reply, err
}

func question(name string) *dns.Msg { return new(dns.Msg).SetQuestion(name, dns.TypeA) }

// ask also tells whether the query stayed away from the sockets, by the kernel's own count.
func (s *stage) ask(server string, query *dns.Msg) (reply *dns.Msg, byKernel bool) {
	s.Helper()
	received := func() string {
		return s.sh("ip netns exec " + s.namespace + ` awk '/^Udp: [0-9]|^Udp6InDatagrams/ {print $2}' /proc/net/snmp /proc/net/snmp6`)
	}
	before := received()
	reply, err := exchange(server, query, patience)
	s.must(err)
	return reply, received() == before
}

// fromKernel asks until the kernel answers.
func (s *stage) fromKernel(server string, query *dns.Msg) (reply *dns.Msg) {
	s.Helper()
	s.eventually("an answer from the kernel for "+query.Question[0].Name, func() (byKernel bool) {
		reply, byKernel = s.ask(server, query)
		return byKernel
	})
	return reply
}

// silent reports whether no answer comes soon.
func silent(server string) bool {
	_, err := exchange(server, question(web), 200*time.Millisecond)
	return err != nil
}

// metric adds up the samples whose line starts with the prefix.
func (s *stage) metric(prefix string) (sum float64) {
	s.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	response, err := client.Get("http://" + s.v4 + ":9153/metrics")
	s.must(err)
	body, err := io.ReadAll(response.Body)
	s.must(errors.Join(err, response.Body.Close()))
	for line := range strings.SplitSeq(string(body), "\n") {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
			s.must(err)
			sum += value
		}
	}
	return sum
}

func (s *stage) awaitMetric(prefix string, want float64) {
	s.Helper()
	s.eventually(fmt.Sprint(prefix, " at ", want), func() bool { return s.metric(prefix) == want })
}
