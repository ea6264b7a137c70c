package operator

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestAProportionalAutoscalerIsKnownByItsTarget(t *testing.T) {
	for name, c := range map[string]struct{ command, want string }{
		"one word":        {"/cpa --target=Deployment/coredns --v=2", "--target=Deployment/coredns"},
		"two words":       {"/cpa --target deployment/keeldns-none", "deployment/keeldns-none"},
		"another target":  {"/cpa --target=deployment/coredns-proxy", ""},
		"another program": {"kubectl logs deployment/coredns", ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := new(appsv1.Deployment)
			d.Spec.Template.Spec.Containers = []corev1.Container{{Command: strings.Fields(c.command)}}
			var got string
			if a, found := proportionalAutoscaler(d); found {
				got = *a.target
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
