package doctor

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/kubestate"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

// absence is why nodes have no agent. Nodes that share it share a finding.
type absence struct {
	why string
	// stranded says that the nodes' pods have nobody else to ask.
	stranded bool
}

func (e *exam) agents() string {
	var sets []placement
	for _, w := range e.Workloads {
		if w.Agent {
			sets = append(sets, placementOf(w))
		}
	}
	if len(sets) == 0 {
		return "none are installed"
	}
	if e.cannot("Nodes", e.Nodes.Err) {
		return ""
	}
	best := map[string]*survey.Pod{}
	for _, pod := range e.Agents {
		if best[pod.Spec.NodeName] == nil || pod.Ready() {
			best[pod.Spec.NodeName] = pod
		}
	}
	var (
		order    []absence
		nodes    = map[absence][]string{}
		findings = map[absence]*Finding{}
		served   int
	)
	for _, n := range e.Nodes.Value {
		pod, depends := best[n.Name], e.needsAgent(n)
		if pod != nil && pod.Ready() {
			served++
			continue
		} else if !depends && (takesNoAgent(n) || e.isStarting(pod)) {
			continue
		}
		w := sets[max(0, slices.IndexFunc(sets, func(p placement) bool { return p.fits(n) }))]
		why, fix := e.explainAbsence(w, n, pod)
		_, fallsBack := w.Flag("fallbacksvc")
		// An agent leaves its fall-back on the node as it first starts.
		fallsBack = fallsBack && pod != nil && (pod.Running() || pod.ContainerStatus().RestartCount > 0)
		key := absence{why, depends && !fallsBack}
		if findings[key] == nil {
			order, findings[key] = append(order, key), &Finding{Severity: errorIf(key.stranded), Fix: fix}
		} else if f := findings[key]; len(f.Fix.Commands) < maxLines {
			f.Fix.Commands = union(f.Fix.Commands, fix.Commands)
		}
		if nodes[key] = append(nodes[key], n.Name); pod != nil {
			findings[key].Evidence = append(findings[key].Evidence, e.whyUnready(pod))
		}
	}
	for _, key := range order {
		f, effect := findings[key], "go to the central replicas"
		if key.stranded {
			effect = "get no answer"
		}
		f.Objects = nodeObjects(nodes[key])
		f.Problem = fmt.Sprintf("no agent serves %s, since %s. Queries from there %s", words.List(nodes[key]), key.why, effect)
		if slices.ContainsFunc(e.Nodes.Value, func(n *survey.Node) bool { return n.KubeletErr != nil && n.Name == nodes[key][0] }) {
			f.Problem += ", unless the kubelet has only the agent's address"
		}
		e.find(*f)
	}
	return fmt.Sprintf("each of %s has its own", words.Count(served, "node"))
}

// isStarting is true of an agent that is still on its way up, as some always are in a cluster that adds nodes.
func (e *exam) isStarting(pod *survey.Pod) bool {
	return pod != nil && e.Now.Sub(pod.CreationTimestamp.Time) < time.Minute && kubestate.TroubleOf(pod.Pod) == nil
}

// takesNoAgent is true of Windows, and of nodes that only stand for a provider's machines and run no DaemonSet.
func takesNoAgent(n *survey.Node) bool {
	return n.Labels[corev1.LabelOSStable] == "windows" || n.Labels["eks.amazonaws.com/compute-type"] == "fargate" || n.Labels["type"] == "virtual-kubelet"
}

// needsAgent says whether a node's pods know only addresses that no Service stands behind.
func (e *exam) needsAgent(n *survey.Node) (needs bool) {
	for _, text := range n.Kubelet.ClusterDNS {
		address, _ := netip.ParseAddr(text)
		if e.serviceAt(address) != nil {
			return false
		}
		needs = needs || e.agentsServe(address)
	}
	return needs
}

func (e *exam) explainAbsence(w placement, n *survey.Node, pod *survey.Pod) (why string, fix Fix) {
	set := object(w.Kind, w)
	if pod != nil {
		return "the pod there is not ready", Fix{"mend what the pod reports, or what another finding names", []string{e.describe(pod)}}
	}
	if taint, repelled := w.repelledBy(n); repelled && w.selects(n) {
		tolerations := append(slices.Clone(w.Template.Spec.Tolerations), corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists})
		return fmt.Sprintf("%s does not tolerate the taint %s", set, taint.Key),
			e.fixAt(w, edit{advice: "tolerate it", direct: patchPods(w.Workload, `{"tolerations":`+asJSON(tolerations)+`}`)})
	}
	if w.selects(n) {
		return set + " has made no pod there", Fix{"see what it reports", []string{e.kubectl(w.Namespace, "describe", reference(w.Kind, w))}}
	}
	var missing []string
	selector := w.Template.Spec.NodeSelector
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if n.Labels[key] != selector[key] {
			missing = append(missing, key+"="+selector[key])
		}
	}
	// A label that the node has with another value says what the node is, and is not for us to change.
	if len(missing) == 0 || slices.ContainsFunc(slices.Collect(maps.Keys(selector)), func(key string) bool {
		value, has := n.Labels[key]
		return has && value != selector[key]
	}) {
		return set + " selects other nodes", e.fixAt(w, edit{
			advice: "widen its nodeSelector or affinity, or point these kubelets at the DNS Service", direct: []string{"edit", reference(w.Kind, w)},
		})
	}
	return fmt.Sprintf("%s wants the label %s", set, words.List(missing)),
		Fix{"label each node", []string{e.kubectl("", append([]string{"label", "node/" + n.Name}, missing...)...)}}
}
