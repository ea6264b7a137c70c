package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

// maxViewAge is well past the 80 s that keeldns's view reaches in a quiet cluster.
const maxViewAge = 5 * time.Minute

func (e *exam) answers() string {
	if e.needsNoReplica() {
		return "there is no replica to ask"
	}
	if e.cannot("Services", e.Names.Err) {
		return ""
	}
	f := Finding{Severity: Error}
	var stale []*survey.Pod
	asked := 0
	for _, v := range e.Visits {
		if !v.Ready() {
			continue
		}
		signs := e.signsOfStaleness(v)
		if len(signs) > 0 {
			stale, f.Evidence = append(stale, v.Pod), append(f.Evidence, signs...)
		}
		if len(v.Answers.Value) > 0 {
			asked++
		}
	}
	if len(stale) > 0 {
		verb := "is"
		if len(stale) > 1 {
			verb = "are"
		}
		f.Objects, f.Problem = podObjects(stale), fmt.Sprintf("%s %s not in step with the API server", words.List(mapped(stale, (*survey.Pod).GetName)), verb)
		first := stale[0]
		f.Fix = Fix{
			"see that the pods can reach the API server, and may list and watch services, endpointslices and namespaces",
			[]string{e.kubectl(first.Namespace, "logs", reference("pod", first), "-c", first.Container.Name, "--tail=20")},
		}
		// If none is in step the cause is not the pod's, and a new one would have no names at all.
		if len(stale) < asked {
			f.Fix.Advice, f.Fix.Commands = "replace it. If that does not help, "+f.Fix.Advice, append(f.Fix.Commands, e.replace(first))
		}
		e.find(f)
	} else if asked == 0 && len(e.result.Unchecked) == 0 {
		e.cannot("Services", errors.New("no replica is ready, or every Service has only just changed"))
	}
	return fmt.Sprintf("%s asked for the %s that changed last%s", words.Count(asked, "replica"), words.Count(len(e.Names.Value), "Service"), e.sampled())
}

func (e *exam) signsOfStaleness(v *facts.Visit) (signs []string) {
	pod := object("Pod", v)
	if m := v.Metrics.Value; m != nil && m.ViewAge > maxViewAge.Seconds() {
		signs = append(signs, fmt.Sprintf("%s: its view of the cluster is %s old", v.Name, time.Duration(m.ViewAge)*time.Second))
	}
	if e.cannot(pod, v.Answers.Err) {
		return signs
	}
	for i, a := range v.Answers.Value {
		switch {
		case a.Agrees():
		case a.Rcode == facts.NoReply && v.Before == nil:
			e.cannot(pod, errors.New("nothing came back through the tunnel"))
		case !e.mayBeMeant(v, a):
			gave := cmp.Or(addressList(a.Addresses), a.Rcode)
			signs = append(signs, fmt.Sprintf("%s: %s: %s, where the API has %s", v.Name, a.Asked, gave, cmp.Or(addressList(a.Name.Addresses), "no ready endpoint")))
		case !slices.ContainsFunc(v.Answers.Value[:i], facts.Answer.Agrees): // Being right about a later change shows that it is current.
			e.cannot(pod, fmt.Errorf("it does not give the API's answer for %s, but neither does any replica, and the Corefile may mean that", a.Asked))
		}
	}
	if len(signs) > 0 {
		signs = signs[:min(len(signs), 2)]
		if complaint := v.Log.Value.Watch; complaint != "" {
			signs = append(signs, v.Name+": "+complaint)
		}
	}
	return signs
}

// mayBeMeant says whether an answer that is not the API's may be the Corefile's doing.
func (e *exam) mayBeMeant(v *facts.Visit, a facts.Answer) bool {
	for _, other := range e.visitsOf(v.Workload) {
		if slices.ContainsFunc(other.Answers.Value, func(b facts.Answer) bool { return b.Name == a.Name && b.Agrees() }) {
			return false
		}
	}
	if a.Rcode == facts.NoReply || a.Rcode == "SERVFAIL" {
		return false
	}
	config := e.Configs[v.Workload].Value
	for _, w := range config.Watchers() {
		ownZone := func(b facts.Block) bool { return len(b.Zones.Match(a.Asked)) > len(w.In.Zones.Match(a.Asked)) }
		narrows := func(option string) bool { _, set := facts.Option(w.Directive, option); return set }
		// These give answers of their own, but do not make a name vanish.
		overrides := a.Rcode == "NOERROR" && w.In.Has("hosts", "template") || a.Rcode == "REFUSED" && w.In.Has("acl")
		if overrides || w.In.Has("rewrite", "view") || slices.ContainsFunc(config.Blocks, ownZone) ||
			slices.ContainsFunc([]string{"namespaces", "namespace_labels", "labels", "ignore", "noendpoints", "endpoint", "kubeconfig"}, narrows) {
			return true
		}
	}
	return false
}

func addressList(addresses []netip.Addr) string {
	return words.List(mapped(addresses, netip.Addr.String))
}
