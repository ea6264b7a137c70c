package explain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/fleet"
	"github.com/keeldns/keeldns/internal/kube"
)

// maxTried bounds the replicas that are tried, in a cluster whose DNS is not keeldns.
const maxTried = 8

// agentGrace is how much longer than a replica an agent may take to answer, before the way is shown without it.
const agentGrace = 2 * time.Second

// Live is the servers that run.
type Live struct {
	Fleet *fleet.Fleet
	// Server names the one pod to ask. Otherwise the query takes a pod's way.
	Server string
	// Node is the asking pod's, or empty for any.
	Node string
	// Nameserver is the asking pod's, if it chooses its own.
	Nameserver netip.Addr
	// Warn hears of a server on the way that has to be left out.
	Warn func(error)
}

// Open connects to the servers on the way. Call end afterwards.
func (l Live) Open(ctx context.Context) (r Route, end func(), err error) {
	if l.Nameserver.IsValid() && !l.Fleet.Serves(l.Nameserver) {
		l.Warn(fmt.Errorf("the pod has dnsPolicy None and asks %s, which is not the cluster's DNS", l.Nameserver))
	}
	if l.Server != "" {
		session, err := l.first(ctx, func(s fleet.Server) bool { return s.Name == l.Server })
		if session == nil {
			return r, nil, cmp.Or(err, fmt.Errorf("%s is none of the DNS pods that run", l.Server))
		}
		return Route{Entry: stationOf(session)}, session.Close, nil
	}
	began := time.Now()
	central, centralErr := l.first(ctx, func(s fleet.Server) bool { return !s.Agent })
	if _, forbidden := errors.AsType[*fleet.Forbidden](centralErr); forbidden {
		return r, nil, centralErr
	}
	if central != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Since(began)+agentGrace)
		defer cancel()
	}
	agent, agentErr := l.first(ctx, func(s fleet.Server) bool { return s.Agent && cmp.Or(l.Node, s.Node) == s.Node })
	if agent == nil && central == nil {
		return r, nil, cmp.Or(errors.Join(centralErr, agentErr), fmt.Errorf("no DNS pod serves node %s", l.Node))
	}
	if err := cmp.Or(centralErr, agentErr); err != nil {
		l.Warn(err)
	}
	if only := cmp.Or(agent, central); agent == nil || central == nil {
		return Route{Entry: stationOf(only)}, only.Close, nil
	}
	r = Route{Entry: stationOf(agent), Central: stationOf(central), IsCentral: l.Fleet.IsService}
	if len(agent.NodeAddresses) > 0 {
		r.Relay = agent.NodeAddresses[0]
	}
	return r, func() {
		agent.Close()
		central.Close()
	}, nil
}

// first returns nil, and no error, if no server fits.
func (l Live) first(ctx context.Context, fits func(fleet.Server) bool) (*fleet.Session, error) {
	servers := slices.DeleteFunc(slices.Clone(l.Fleet.Servers), func(s fleet.Server) bool { return !fits(s) })
	return fleet.OpenAny(ctx, servers[:min(len(servers), maxTried)])
}

func stationOf(s *fleet.Session) Station {
	return Station{Name: s.Title(), Explainer: s.Client, To: s.To, Port: s.Port}
}

// Impersonate fills in what a cluster knows of the client: all of a named pod, or else the address of some pod in its
// namespace, since rules may go by that. It returns the pod's node.
func (c *Client) Impersonate(ctx context.Context, client *kube.Client) (node string, err error) {
	if c.Pod == "" {
		pod := anyPod(ctx, client, c.Namespace)
		c.takeAddress(pod)
		return pod.Spec.NodeName, nil
	}
	pod, err := kube.Pods.Get(ctx, client, c.Namespace, c.Pod)
	if err != nil {
		return "", err
	}
	c.takeAddress(pod)
	return pod.Spec.NodeName, c.takeResolver(&pod.Spec)
}

// anyPod returns an empty one if there is none, or the user may not list them.
func anyPod(ctx context.Context, client *kube.Client, namespace string) *corev1.Pod {
	var list corev1.PodList
	text, _ := client.Request(http.MethodGet).AbsPath(kube.Pods.Prefix).Namespace(namespace).Resource(kube.Pods.Plural).
		Param("fieldSelector", "status.phase=Running,spec.hostNetwork=false").Param("limit", "1").DoRaw(ctx)
	if json.Unmarshal(text, &list) != nil || len(list.Items) == 0 {
		return new(corev1.Pod)
	}
	return &list.Items[0]
}

func (c *Client) takeAddress(pod *corev1.Pod) {
	for _, address := range fleet.Addresses(pod.Status.PodIP) {
		c.Address = cmp.Or(c.Address, address)
	}
}

func (c *Client) takeResolver(spec *corev1.PodSpec) error {
	switch policy := spec.DNSPolicy; {
	case policy == corev1.DNSDefault:
		return fmt.Errorf("pod %s has dnsPolicy Default, so it asks its node's nameservers and not the cluster's", c.Pod)
	case policy == corev1.DNSClusterFirst && spec.HostNetwork:
		return fmt.Errorf("pod %s is on the host's network, so it asks its node's nameservers and not the cluster's; "+
			"dnsPolicy ClusterFirstWithHostNet changes that", c.Pod)
	case policy == corev1.DNSNone:
		c.OwnSearchOnly, c.Ndots = true, 1
	}
	if spec.DNSConfig == nil {
		return nil
	}
	if own := fleet.Addresses(spec.DNSConfig.Nameservers...); spec.DNSPolicy == corev1.DNSNone && len(own) > 0 {
		c.Nameserver = own[0]
	}
	c.Search = slices.Concat(spec.DNSConfig.Searches, c.Search)
	for _, option := range spec.DNSConfig.Options {
		if option.Name == "ndots" && option.Value != nil {
			ndots, _ := strconv.Atoi(*option.Value) // Resolvers, too, read what is no number as zero.
			c.Ndots = min(ndots, MaxNdots)
		}
	}
	return nil
}
