package operator

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/keep"
)

// noDeployment is an autoscaler's target while the operator sets the number of replicas itself.
const noDeployment = "keeldns-none"

// autoscaler is somebody's autoscaler of the DNS Deployment.
type autoscaler struct {
	object client.Object
	// target points into the object, at a word that ends in the Deployment's name.
	target *string
}

var (
	targets      = []string{manifests.Name, manifests.BesideName, noDeployment}
	targetedWord = regexp.MustCompile(`^(--?target=)?(?i:deployments?)/(` + strings.Join(targets, "|") + `)$`)
)

// proportionalAutoscaler knows a cluster-proportional-autoscaler by its flag --target.
func proportionalAutoscaler(d *appsv1.Deployment) (autoscaler, bool) {
	for _, c := range d.Spec.Template.Spec.Containers {
		for _, words := range [][]string{c.Command, c.Args} {
			for i, word := range words {
				if targetedWord.MatchString(word) && (word[0] == '-' || i > 0 && strings.TrimLeft(words[i-1], "-") == "target") {
					return autoscaler{d, &words[i]}, true
				}
			}
		}
	}
	return autoscaler{}, false
}

func horizontalAutoscaler(h *autoscalingv2.HorizontalPodAutoscaler) (autoscaler, bool) {
	target := &h.Spec.ScaleTargetRef
	return autoscaler{h, &target.Name}, target.Kind == deploymentKind.Kind && slices.Contains(targets, target.Name)
}

// retarget points the autoscalers at a Deployment.
func (p *pass) retarget(deployment string) {
	for _, a := range p.autoscalers {
		name := strings.LastIndexByte(*a.target, '/') + 1
		if (*a.target)[name:] == deployment || keep.Ignored(a.object) {
			continue
		}
		if *a.target = (*a.target)[:name] + deployment; p.may(p.client.Update(p.ctx, a.object)) {
			p.tell("Retargeted", "the autoscaler %s now scales the Deployment %s", keep.Key(a.object), deployment)
		}
	}
}
