package hook

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/keeldns/keeldns/internal/ask"
)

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

// AwaitHandover returns once a Service can do without the pod, or the context ends. While the API server does not say,
// the pod counts as needed: a rollback to the coredns chart deletes the pod's account.
func (a API) AwaitHandover(ctx context.Context, service, pod string) {
	where := object{"apis/discovery.k8s.io/v1", "endpointslices?labelSelector=" + url.QueryEscape("kubernetes.io/service-name="+service)}
	for {
		// It waits first, or replicas that leave together would each see the others as ready.
		select {
		case <-ctx.Done():
			return
		case <-time.After(a.poll):
		}
		if slices, err := get[endpointSlices](ctx, a, where); err == nil && !slices.restOn(pod) {
			return
		}
	}
}

// Unlist waits until a pod is told to end, and then takes labels off it, so that it leaves its Service at once.
// kube-proxy holds clients to a terminating pod until that fails its probe, and CoreDNS may have ended by then.
func (a API) Unlist(ctx context.Context, pod string, labels []string) error {
	where := object{"api/v1", "pods/" + pod}
	removal := map[string]*string{}
	for _, label := range labels {
		removal[label] = nil
	}
	return ask.Until(ctx, func(ctx context.Context) error {
		live, err := get[struct {
			Metadata struct{ DeletionTimestamp string }
		}](ctx, a, where)
		if err == nil && live.Metadata.DeletionTimestamp == "" {
			return fmt.Errorf("the pod %s has not been told to end", pod)
		} else if err == nil {
			err = patch(ctx, a, where, map[string]map[string]map[string]*string{"metadata": {"labels": removal}})
		}
		if errors.Is(err, errGone) {
			return nil
		}
		return err
	})
}
