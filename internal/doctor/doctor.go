// Package doctor judges what was seen of a cluster's DNS, and gives a fix for each fault. It is pure: package facts
// does the reading.
package doctor

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/survey"
)

// Check is one question about a cluster.
type Check string

// The checks.
const (
	Replicas  Check = "replicas"
	Spread    Check = "spread"
	Budget    Check = "budget"
	Service   Check = "service"
	Kubelets  Check = "kubelets"
	Agents    Check = "agents"
	Corefile  Check = "corefile"
	Loop      Check = "loop"
	Upstreams Check = "upstreams"
	Answers   Check = "answers"
	Memory    Check = "memory"
	Operator  Check = "operator"
)

// judgement adds its findings to the exam, and says what it looked at.
type judgement struct {
	Check
	judge func(*exam) (summary string)
}

func judgements() []judgement {
	return []judgement{
		{Replicas, (*exam).replicas}, {Spread, (*exam).spread}, {Budget, (*exam).budget}, {Service, (*exam).service},
		{Kubelets, (*exam).kubelets}, {Agents, (*exam).agents}, {Corefile, (*exam).corefile}, {Loop, (*exam).loop},
		{Upstreams, (*exam).upstreams}, {Answers, (*exam).answers}, {Memory, (*exam).memory}, {Operator, (*exam).operator},
	}
}

// Checks lists them in the order of a report.
func Checks() (checks []Check) {
	for _, j := range judgements() {
		checks = append(checks, j.Check)
	}
	return checks
}

// Options are the user's.
type Options struct {
	Skip []Check
	// KubectlFlags make the commands of a fix reach the cluster that was looked at.
	KubectlFlags []string
}

// Needs leaves out the gathering that only skipped checks would use.
func (o Options) Needs(pods int) facts.Options {
	return facts.Options{Pods: pods, Kubelets: o.runs(Kubelets), Outside: o.runs(Loop) || o.runs(Upstreams)}
}

func (o Options) runs(check Check) bool { return !slices.Contains(o.Skip, check) }

// Judge runs the checks.
func Judge(cluster *facts.Cluster, options Options) Report {
	report := Report{OK: true, Servers: servers(cluster)}
	for _, j := range judgements() {
		e := exam{Cluster: cluster, kubectlFlags: options.KubectlFlags, result: Result{Check: j.Check, Status: Skipped}}
		if options.runs(j.Check) {
			e.result.Summary = printable(j.judge(&e))
			e.result.settle()
		}
		report.Checks = append(report.Checks, e.result)
		report.OK = report.OK && (e.result.Status == Passed || e.result.Status == Skipped)
	}
	return report
}

// exam is one check under way.
type exam struct {
	*facts.Cluster
	kubectlFlags []string
	result       Result
}

// find escapes what others wrote, since JSON reaches terminals too.
func (e *exam) find(f Finding) {
	f.Objects, f.Evidence = mapped(f.Objects, printable), mapped(f.Evidence, printable)
	f.Problem, f.Fix.Advice = printable(f.Problem), printable(f.Fix.Advice)
	e.result.Findings = append(e.result.Findings, f)
}

func printable(text string) string { return string(logging.Printable([]byte(text))) }

// cannot notes what could not be checked, and is true if so. A cause that several objects share is given once.
func (e *exam) cannot(object string, cause error) bool {
	if cause == nil {
		return false
	}
	gap := Gap{Reason: printable(cause.Error())}
	if _, name, named := strings.Cut(object, " "); named { // The cause would differ for each object only by its name.
		gap.Reason = strings.NewReplacer(" "+name+":", ":", ` "`+path.Base(name)+`"`, "").Replace(gap.Reason)
	}
	i := slices.IndexFunc(e.result.Unchecked, func(g Gap) bool { return g.Reason == gap.Reason })
	if i < 0 {
		i, e.result.Unchecked = len(e.result.Unchecked), append(e.result.Unchecked, gap)
	}
	if objects := &e.result.Unchecked[i].Objects; !slices.Contains(*objects, object) {
		*objects = append(*objects, object)
	}
	return true
}

// serverOf is what a workload's next pod will run. What a pod with the same image says of itself beats the image's name.
func (e *exam) serverOf(w *survey.Workload) survey.Server {
	for _, v := range e.Visits {
		if v.Before != nil && v.Container.Image == w.Container.Image {
			return v.Before.Server
		}
	}
	return w.Server
}

func (e *exam) visitsOf(w *survey.Workload) []*facts.Visit {
	return those(e.Visits, func(v *facts.Visit) bool { return v.Workload == w })
}

// inUse leaves out workloads with no pods, such as kubeadm's while keeldns runs beside it.
func (e *exam) inUse() []*survey.Workload {
	return those(e.Workloads, func(w *survey.Workload) bool { return w.Wanted > 0 })
}

// sampled says how many pods were visited, if not all.
func (e *exam) sampled() string {
	all := those(slices.Concat(e.Replicas, e.Agents), func(p *survey.Pod) bool { return p.DeletionTimestamp == nil })
	if len(e.Visits) >= len(all) {
		return ""
	}
	return fmt.Sprintf(" (in %d of %d pods)", len(e.Visits), len(all))
}

func servers(c *facts.Cluster) []string {
	names := []string{}
	for _, v := range c.Visits {
		if v.Before != nil {
			names = append(names, printable(string(v.Before.Server)+" "+v.Before.Version))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// pool is the replicas behind one or more Services that have the same selector.
type pool struct {
	service   *corev1.Service
	workloads []*survey.Workload
	pods      []*survey.Pod
	ready     []*survey.Pod
	wanted    int
}

func (p pool) isBehind(s *corev1.Service) bool {
	return p.service.Namespace == s.Namespace && selectorOf(p.service) == selectorOf(s)
}

func (e *exam) pools() (pools []pool) {
	for _, s := range e.Services {
		if slices.ContainsFunc(pools, func(p pool) bool { return p.isBehind(s) }) {
			continue
		}
		p := pool{
			service:   s,
			workloads: those(e.Workloads, func(w *survey.Workload) bool { return !w.Agent && w.Behind(s) }),
			pods:      those(e.Replicas, func(pod *survey.Pod) bool { return pod.Behind(s) && pod.DeletionTimestamp == nil }),
		}
		// The one that matters most comes first, and of equals the one that somebody keeps in shape.
		slices.SortStableFunc(p.workloads, func(a, b *survey.Workload) int {
			return cmp.Or(b.Wanted-a.Wanted, cmp.Compare(v1alpha1.ResourceOf(b), v1alpha1.ResourceOf(a)))
		})
		p.ready = those(p.pods, (*survey.Pod).Ready)
		for _, w := range p.workloads {
			p.wanted += w.Wanted
		}
		pools = append(pools, p)
	}
	return pools
}

func selectorOf(s *corev1.Service) string { return labels.Set(s.Spec.Selector).String() }

func those[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
