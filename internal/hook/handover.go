package hook

import (
	"context"
	"net/url"
	"time"
)

const handoverPoll = time.Second

type endpointSlices struct {
	Items []struct {
		Endpoints []struct {
			Conditions struct{ Ready, Serving bool }
			TargetRef  struct{ Name string }
		}
	}
}

// restOn reports whether a pod is among the last that answer. kube-proxy sends queries to terminating pods for as long
// as none is ready.
func (s endpointSlices) restOn(pod string) (serving bool) {
	for _, slice := range s.Items {
		for _, endpoint := range slice.Endpoints {
			if endpoint.TargetRef.Name == pod {
				serving = endpoint.Conditions.Serving
			} else if endpoint.Conditions.Ready {
				return false
			}
		}
	}
	return serving
}

// AwaitHandover returns once a Service has not needed the pod for the drain time, or the context ends. While the API
// server does not say, the pod counts as needed: a rollback to the coredns chart deletes the pod's account.
func (a API) AwaitHandover(ctx context.Context, service, pod string, drain time.Duration) {
	where := object{"apis/discovery.k8s.io/v1", "endpointslices?labelSelector=" + url.QueryEscape("kubernetes.io/service-name="+service)}
	for needed := time.Now(); time.Since(needed) < drain; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(handoverPoll, drain/2)):
		}
		if slices, err := get[endpointSlices](ctx, a, where); err != nil || slices.restOn(pod) {
			needed = time.Now()
		}
	}
}
