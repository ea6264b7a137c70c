//go:build e2e && linux

package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/doctor"
	"github.com/keeldns/keeldns/internal/terminal"
	"github.com/keeldns/keeldns/test/e2e/box"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

func TestMain(m *testing.M) {
	box.Init()
	m.Run()
}

// patient is a cluster, and the doctor who visits it.
type patient struct {
	*cluster.Cluster
	program string
	// kubeconfig has the rights that docs/doctor.md lists, and no more.
	kubeconfig string
}

func checkoutFile(t testing.TB, name string) (path, text string) {
	t.Helper()
	module, err := cluster.ModuleDir()
	cluster.Check(t, err)
	path = filepath.Join(module, name)
	content, err := os.ReadFile(path)
	cluster.Check(t, err)
	return path, string(content)
}

func admit(t *testing.T, c *cluster.Cluster) *patient {
	p := &patient{Cluster: c, program: c.Program(t)}
	_, page := checkoutFile(t, "docs/doctor.md")
	p.Apply(t, regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(page)[1])
	p.kubeconfig = p.userWith(t, "keeldns-doctor")
	return p
}

// userWith gives the path of a kubeconfig that has one ClusterRole.
func (p *patient) userWith(t *testing.T, role string) string {
	p.Kubectl(t, "create", "clusterrolebinding", "user-"+role, "--clusterrole="+role, "--user="+role)
	text, err := p.Kubeadm("kubeconfig", "user", "--client-name="+role)
	cluster.Check(t, err)
	path := filepath.Join(p.Dir(), role+".kubeconfig")
	cluster.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (p *patient) system(t *testing.T, args ...string) string {
	t.Helper()
	return p.Kubectl(t, append([]string{"--namespace=kube-system"}, args...)...)
}

// visit runs doctor. The kubeconfig is in the environment, so that the fixes run as the administrator.
func (p *patient) visit(t *testing.T, kubeconfig string) (report doctor.Report, status int) {
	t.Helper()
	out, err := p.Control.Command("env", "KUBECONFIG="+kubeconfig, p.program, "doctor", "-o", "json").Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(out) > 0 {
		status, err = exit.ExitCode(), nil
	} else if ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	cluster.Check(t, err)
	cluster.Check(t, json.Unmarshal(out, &report))
	return report, status
}

func text(report doctor.Report) string {
	var out strings.Builder
	report.Print(terminal.Printer{Out: &out})
	return out.String()
}

// diagnosis has, for each check, a pattern for each of its findings.
type diagnosis map[doctor.Check][]string

// expect waits for just these findings, with nothing unchecked.
func (p *patient) expect(t *testing.T, want diagnosis) (report doctor.Report) {
	t.Helper()
	p.Eventually(t, func() error {
		var status int
		report, status = p.visit(t, p.kubeconfig)
		if err := want.differs(report); err != nil {
			return fmt.Errorf("%w\n%s", err, text(report))
		}
		if status != min(len(want), 1) || report.OK != (status == 0) {
			t.Fatalf("exit status %d, with ok %t, for\n%s", status, report.OK, text(report))
		}
		return nil
	})
	t.Log("\n" + text(report))
	return report
}

func (d diagnosis) differs(report doctor.Report) error {
	for _, result := range report.Checks {
		if len(result.Findings) != len(d[result.Check]) || len(result.Unchecked) > 0 {
			return fmt.Errorf("%s: want %d findings, and nothing unchecked", result.Check, len(d[result.Check]))
		}
		for _, pattern := range d[result.Check] {
			if !slices.ContainsFunc(result.Findings, func(f doctor.Finding) bool {
				return regexp.MustCompile("(?s)" + pattern).MatchString(string(f.Severity) + ": " + f.Problem + "\n" + strings.Join(f.Evidence, "\n"))
			}) {
				return fmt.Errorf("%s: no finding matches %q", result.Check, pattern)
			}
		}
	}
	return nil
}

// paste gives a shell the commands of some checks' fixes.
func (p *patient) paste(t *testing.T, report doctor.Report, checks ...doctor.Check) {
	t.Helper()
	for _, result := range report.Checks {
		for _, finding := range result.Findings {
			if slices.Contains(checks, result.Check) {
				_, err := p.Control.Run(strings.Join(finding.Fix.Commands, "\n"), "bash", "-e")
				cluster.Check(t, err)
			}
		}
	}
}

// expectHealthy waits for a rollout. One can leave replicas on one node, for which it takes doctor's fix.
func (p *patient) expectHealthy(t *testing.T, servers string) {
	t.Helper()
	p.Eventually(t, func() error {
		p.AwaitRollout(t, "deployment/coredns")
		if pods := p.AwaitPods(t, cluster.DNSPods, 2); pods[0].Spec.NodeName != pods[1].Spec.NodeName {
			return nil
		}
		report, _ := p.visit(t, p.kubeconfig)
		p.paste(t, report, doctor.Spread)
		return errors.New("the replicas share a node")
	})
	if got := strings.Join(p.expect(t, nil).Servers, ", "); !regexp.MustCompile(servers).MatchString(got) {
		t.Errorf("the servers are %s, want %s", got, servers)
	}
}
