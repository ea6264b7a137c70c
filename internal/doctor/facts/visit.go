package facts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/survey"
)

const (
	// podPatience bounds reaching a pod, reading its log, and one scrape.
	podPatience = 10 * time.Second
	// probeWindow holds at least one of CoreDNS's health checks of a silent upstream, which take 1.5 s each.
	probeWindow = 2500 * time.Millisecond
)

var errNotRunning = errors.New("it is not running")

// Visit is what one pod told.
type Visit struct {
	*survey.Pod
	Log Try[Log]
	// Metrics are from after the questions, and Before from before them.
	Metrics Try[*Metrics]
	Before  *Metrics
	// Failing are the upstreams whose health checks went on failing after the questions.
	Failing []string
	// Answers and Probes are a ready replica's. An agent listens where no tunnel leads.
	Answers Try[[]Answer]
	Probes  Try[[]Probe]

	tunnel      *kube.Tunnel
	config      Try[*Config]
	metricsPort uint16
}

func (c *Cluster) visitPods(ctx context.Context, client *kube.Client, options Options) {
	for _, pod := range slices.Concat(choose(c.reachable(c.Replicas), options.Pods), choose(c.reachable(c.Agents), options.Pods)) {
		v := &Visit{Pod: pod, config: Try[*Config]{Err: errors.New("no Deployment or DaemonSet owns it")}}
		if pod.Workload != nil {
			v.config = c.Configs[pod.Workload]
		}
		c.Visits = append(c.Visits, v)
	}
	// A loop may lead from one pod to another, so all are scraped before any is asked, and again after all have been.
	survey.Each(c.Visits, func(v *Visit) { v.open(ctx, client) })
	survey.Each(c.Visits, func(v *Visit) { v.question(ctx, client, c.Names, options.Outside) })
	survey.Each(c.Visits, func(v *Visit) { v.close(ctx, options.Outside) })
	c.dropChangedNames(ctx, client)
}

// reachable leaves out the pods of lost nodes, each of which would only be waited for.
func (c *Cluster) reachable(pods []*survey.Pod) []*survey.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *survey.Pod) bool { return c.Lost[pod.Spec.NodeName] })
}

// choose takes the pods that look worst, but leaves half of the places to sound ones, which can be asked.
func choose(pods []*survey.Pod, most int) []*survey.Pod {
	var ready, others []*survey.Pod
	for _, pod := range pods {
		if pod.Ready() {
			ready = append(ready, pod)
		} else if pod.DeletionTimestamp == nil {
			others = append(others, pod)
		}
	}
	slices.SortStableFunc(ready, func(a, b *survey.Pod) int {
		return cmp.Compare(b.ContainerStatus().RestartCount, a.ContainerStatus().RestartCount)
	})
	others = others[:min(len(others), max(most/2, most-len(ready)))]
	return append(others, ready[:min(len(ready), most-len(others))]...)
}

func (v *Visit) open(ctx context.Context, client *kube.Client) {
	logCtx, cancel := context.WithTimeout(ctx, podPatience)
	defer cancel()
	v.Log = try(readLog(logCtx, client, v.Pod))
	if v.Metrics.Err = v.connect(ctx, client); v.Metrics.Err == nil {
		v.Metrics = try(scrape(ctx, v.tunnel, v.metricsPort))
		v.Before = v.Metrics.Value
	}
}

func (v *Visit) connect(ctx context.Context, client *kube.Client) (err error) {
	_, watches := v.Flag("watch")
	if v.config.Err == nil && !watches {
		v.metricsPort = v.config.Value.metricsPort()
	}
	switch {
	case !v.Running():
		return errNotRunning
	case v.metricsPort != 0:
	case v.config.Err == nil && v.config.Value.Verdict.OK && !watches:
		return errors.New(`its Corefile has no "prometheus" line, so it has no metrics`)
	case v.Agent:
		v.metricsPort = agentMetricsPort
	default:
		v.metricsPort = usualMetricsPort
	}
	v.tunnel, err = tunnelTo(ctx, client, v.Pod)
	return err
}

func tunnelTo(ctx context.Context, client *kube.Client, pod *survey.Pod) (*kube.Tunnel, error) {
	ctx, cancel := context.WithTimeout(ctx, podPatience)
	defer cancel()
	return client.Tunnel(ctx, pod.Namespace, pod.Name)
}

// question has a tunnel of its own, since some runtimes end a whole tunnel when one port refuses.
func (v *Visit) question(ctx context.Context, client *kube.Client, names Try[[]*Name], outside bool) {
	if v.Agent || !v.Ready() {
		return
	}
	var tunnel *kube.Tunnel
	err := v.config.Err
	if err == nil {
		tunnel, err = tunnelTo(ctx, client, v.Pod)
	}
	if err != nil {
		v.Answers.Err, v.Probes.Err = err, err
		return
	}
	defer tunnel.Close()
	q := questioner{tunnel, v}
	if v.Answers.Err = names.Err; names.Err == nil {
		v.Answers = try(q.askNames(ctx, names.Value))
	}
	if v.Probes.Err = errNotAsked; outside {
		v.Probes = try(q.probeUpstreams(ctx))
	}
}

func (v *Visit) close(ctx context.Context, outside bool) {
	if v.tunnel == nil {
		return
	}
	defer v.tunnel.Close()
	if v.Before == nil || !outside {
		return
	}
	if v.Metrics = try(scrape(ctx, v.tunnel, v.metricsPort)); v.Metrics.Err != nil {
		return
	}
	// A counter says nothing of when. Only a pod that has had any trouble is worth the wait for a second look.
	first := v.Metrics.Value
	if len(first.FailedProbes) == 0 && !slices.ContainsFunc(v.Probes.Value, Probe.troubled) {
		return
	}
	select {
	case <-time.After(probeWindow):
	case <-ctx.Done():
	}
	if v.Metrics = try(scrape(ctx, v.tunnel, v.metricsPort)); v.Metrics.Err != nil {
		return
	}
	for _, upstream := range slices.Sorted(maps.Keys(v.Metrics.Value.FailedProbes)) {
		if v.Metrics.Value.FailedProbes[upstream] > first.FailedProbes[upstream] {
			v.Failing = append(v.Failing, upstream)
		}
	}
}

// dropChangedNames takes back each disagreement about a Service that changed while the replicas were asked.
func (c *Cluster) dropChangedNames(ctx context.Context, client *kube.Client) {
	for _, name := range c.Names.Value {
		disputed := func(a Answer) bool { return a.Name == name && !a.Agrees() }
		if !slices.ContainsFunc(c.Visits, func(v *Visit) bool { return slices.ContainsFunc(v.Answers.Value, disputed) }) {
			continue
		}
		holds, err := name.stillHolds(ctx, client)
		if err != nil && !apierrors.IsNotFound(err) {
			c.Names.Err = fmt.Errorf("reading Service %s/%s again: %w", name.Namespace, name.Service, err)
		}
		for _, v := range c.Visits {
			if !holds {
				v.Answers.Value = slices.DeleteFunc(v.Answers.Value, disputed)
			}
		}
	}
}
