package operator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
)

const (
	usual, beside = manifests.Name, manifests.BesideName
	crashing      = `state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, reason: Error, message: "a\nb\nc\nd"}}`
	pulling       = `state: {waiting: {reason: ErrImagePull, message: "try 7"}}`
)

func noStock(p *pass) { delete(p.deployments, usual); p.stock, p.kubeadm = nil, false }

func TestObstacle(t *testing.T) {
	otherSelector := func(p *pass) { p.service.Spec.Selector["app"] = "chart" }
	decisions[string]{
		"kubeadm's":         {},
		"no DNS":            {with(noStock, func(p *pass) { p.service, p.replicas = nil, nil }), ""},
		"another selector":  {with(otherSelector), "the Service kube-dns selects its pods by other labels than k8s-app=kube-dns"},
		"once it has begun": {with(otherSelector, running(beside, 1, "new")), ""},
		"another Service":   {with(func(p *pass) { p.service = nil }), "the Deployment coredns serves through a Service that is not called kube-dns"},
		"another label":     {with(func(p *pass) { p.stock.Spec.Template.Labels = nil }), "the pods of the Deployment coredns lack the label k8s-app=kube-dns"},
		"another workload":  {with(noStock), "DNS is served by a workload that is not the Deployment coredns"},
	}.run(t, (*pass).obstacle)
}

func TestBeside(t *testing.T) {
	noKubeadm := func(p *pass) { p.kubeadm = false }
	decisions[bool]{
		"kubeadm's":           {nil, true},
		"somebody else's":     {with(noKubeadm), true},
		"the kops operator's": {with(noKubeadm, func(p *pass) { p.stock.Labels = map[string]string{v1alpha1.ResourceLabel: "r"} }), false},
		"no DNS":              {with(noStock), false},
		"already beside":      {with(noStock, running(beside, 2, "old")), true},
	}.run(t, (*pass).beside)
}

func TestReplicasToKeep(t *testing.T) {
	recorded := func(p *pass) { p.status.Replicas = 5 }
	decisions[int32]{
		"as people scaled it":       {with(running(usual, 7, ""), recorded), 7},
		"never one":                 {with(running(usual, 1, "")), 2},
		"unless an autoscaler says": {with(running(usual, 1, ""), func(p *pass) { p.autoscalers = make([]autoscaler, 1) }), 1},
		"halfway through a walk":    {with(running(beside, 1, "new"), recorded), 5},
		"scaled to nothing":         {with(running(usual, 0, ""), recorded), 5},
	}.run(t, (*pass).replicasToKeep)
}

func TestRecoverStatus(t *testing.T) {
	decisions[string]{
		"nothing is ours":   {nil, "serves , next "},
		"all rolled out":    {with(running(usual, 0, ""), running(beside, 2, "a")), "serves a, next "},
		"during a walk":     {with(running(beside, 1, "a")), "serves , next a"},
		"during a rollout":  {with(running(usual, 2, "a"), func(p *pass) { p.deployments[usual].Status.UpdatedReplicas = 1 }), "serves , next a"},
		"after a walk back": {with(running(beside, 1, "a"), func(p *pass) { p.status.Deployment = beside }), "serves , next "},
	}.run(t, func(p *pass) string {
		p.recoverStatus()
		return fmt.Sprintf("serves %s, next %s", p.status.Revision, cmp.Or(p.status.Rollout, new(v1alpha1.Rollout)).Revision)
	})
}

func TestSettled(t *testing.T) {
	decisions[bool]{
		"all answer":                 {nil, true},
		"one is ready, and is wrong": {with(func(p *pass) { p.replicas[0].answers = false }), false},
		"an old pod is left":         {with(func(p *pass) { p.stock.Status.Replicas = 3 }), false},
		"the spec is newer":          {with(func(p *pass) { p.stock.Generation = 1 }), false},
		"one may yet get a node":     {with(homeless(time.Second)), false},
		"one will get none":          {with(homeless(time.Minute)), true},
		"the only one will get none": {with(running(usual, 1, ""), homeless(time.Minute)), false},
	}.run(t, func(p *pass) bool { return p.settled(p.deployments[usual]) })
}

func TestRollBack(t *testing.T) {
	since := func(d time.Duration) func(*pass) {
		return func(p *pass) {
			running(beside, 1, "new")(p)
			p.status.Rollout = &v1alpha1.Rollout{Revision: "new", Since: ago(d)}
		}
	}
	wrong := func(d time.Duration) func(*pass) {
		return func(p *pass) {
			r := p.replicas[len(p.replicas)-1]
			r.answers, r.fault, p.failingSince = false, errors.New("gives SERVFAIL"), map[types.UID]time.Time{r.UID: ago(d).Time}
		}
	}
	accepted := func(p *pass) { p.resource.Annotations = map[string]string{v1alpha1.AcceptAnnotation: "new"} }
	decisions[string]{
		"it answers":             {with(since(0)), ""},
		"it crashes":             {with(since(0), stuck(0, crashing)), "the replica keeldns-0 exits with status 1 (Error): b; c; d"},
		"an old replica crashes": {with(stuck(0, crashing), since(0)), ""},
		"it has been accepted":   {with(since(0), stuck(0, crashing), accepted), ""},
		"nothing to go back to":  {with(since(0), stuck(0, crashing), noStock), ""},
		"it runs again":          {with(since(0), stuck(0, "state: {running: {}}, lastState: {terminated: {exitCode: 1}}")), ""},
		"a first pull fails":     {with(since(0), stuck(time.Second, pulling)), ""},
		"and the second":         {with(since(0), stuck(time.Minute, pulling)), "the replica keeldns-0 cannot pull the image i"},
		"wrong for a moment":     {with(since(0), wrong(time.Second)), ""},
		"wrong for long":         {with(since(0), wrong(time.Minute)), "the replica keeldns-0 gives SERVFAIL"},
		"no node, for now":       {with(since(30*time.Second), homeless(30*time.Second)), ""},
		"no node, for good": {with(since(2*time.Minute), homeless(2*time.Minute)),
			"no node is free for 1 of the 1 replicas of the Deployment keeldns: 0/3 nodes are available."},
		"no step for long": {with(since(time.Hour)), "the Deployment keeldns gets no further than 1 replicas"},
	}.run(t, func(p *pass) string {
		if p.rollBack(p.deployments[beside], true) && p.status.Rollout == nil {
			return p.refusalOf("new").Cause
		}
		return ""
	})
}

func TestRefusals(t *testing.T) {
	p := kubeadms()
	for _, id := range []string{"a", "b", "c", "b", "d"} {
		p.refuse(id, "no")
	}
	if p.failedBefore("a") || len(p.status.Refused) != mostRefusals || p.refusalOf("b") == nil {
		t.Errorf("got %v, want the last three", p.status.Refused)
	}
	if p.expireRefusals(); p.refusalOf("b") != nil || !p.failedBefore("b") {
		t.Errorf("an expired refusal must allow a try, and stay on record: %v", p.status.Refused)
	}
}

func TestCorefilesForStock(t *testing.T) {
	files := func(text string) *corev1.ConfigMap {
		return &corev1.ConfigMap{Data: map[string]string{manifests.CorefileKey: text}}
	}
	served := func(p *pass) {
		p.wanted, p.config = manifests.NewRevision(new(corev1.PodTemplateSpec), files("served")), files("edited")
		p.status.Revision, p.revisions = p.wanted.ID, map[string]*manifests.Revision{p.wanted.ID: p.wanted}
	}
	decisions[string]{
		"nothing has served":          {nil, "original "},
		"the edit serves":             {with(served), "edited original "},
		"the edit was refused":        {with(served, func(p *pass) { p.wanted = nil }), "served original "},
		"the resource had a Corefile": {with(served, func(p *pass) { p.spec.Corefile = "own" }), "original "},
		"no trial can be had":         {with(served, func(p *pass) { p.blind = true }), "original "},
	}.run(t, func(p *pass) (order string) {
		for _, candidate := range p.corefilesForStock(files("original")) {
			order += candidate.Data[manifests.CorefileKey] + " "
		}
		return order
	})
}

func TestTrialPodGetsNoClients(t *testing.T) {
	p := kubeadms(func(p *pass) { p.service.Spec.Selector = map[string]string{"tier": "dns"} })
	template := parsed[corev1.PodTemplateSpec](`{metadata: {labels: {k8s-app: kube-dns, tier: dns, team: net}},
		spec: {affinity: {podAntiAffinity: {}}, containers: [{ports: [{containerPort: 53, hostPort: 53}]}]}}`)
	revision := manifests.NewRevision(template, new(corev1.ConfigMap))
	pod := p.trialOf(revision)
	want := map[string]string{"team": "net", manifests.EngineLabel: trialName, manifests.RevisionLabel: revision.ID}
	if !maps.Equal(pod.Labels, want) || pod.Spec.Affinity.PodAntiAffinity != nil || pod.Spec.Containers[0].Ports[0].HostPort != 0 {
		t.Errorf("got %v", pod)
	}
	if revision.Template().Labels["tier"] == "" {
		t.Error("the revision itself was changed")
	}
}

func TestStopsAllAtOnce(t *testing.T) {
	for spec, want := range map[string]bool{
		"replicas: 1, strategy: {rollingUpdate: {maxUnavailable: 1}}":    true,
		"replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 1}}":    false,
		"replicas: 1, strategy: {rollingUpdate: {maxUnavailable: 25%}}":  false,
		"replicas: 3, strategy: {rollingUpdate: {maxUnavailable: 100%}}": true,
		"replicas: 3, strategy: {type: Recreate}":                        true,
	} {
		if got := stopsAllAtOnce(parsed[appsv1.Deployment]("spec: {" + spec + "}")); got != want {
			t.Errorf("%s: got %t", spec, got)
		}
	}
}
