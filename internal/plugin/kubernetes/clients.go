package kubernetes

import (
	"strings"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// clientPod returns the Pod that a query came from. Conditions call it on each replay, in place of a dependency.
func (s *stage) clientPod(c *pipeline.Client) (pod cluster.Pod, ok bool) {
	if !s.Ready() {
		return pod, false
	}
	return s.catalog.PodAt(cluster.Untracked{}, c.Remote.Addr().WithZone(""), "")
}

// SearchPath implements plugin.SearchPathSource. It gives a path only for a name that the client made with its first
// domain. So a name has two replies at most, one for its namespace's Pods and one for all other clients.
func (s *stage) SearchPath(q *pipeline.Query) []string {
	z := s.zoneOf(q.Name)
	if s.pods != podsVerified || z == nil || q.Name == z.suffix || !dnsname.Under(q.Name, z.suffix) {
		return nil
	}
	z.Await(q)
	_, namespace := dnsname.CutLast(dnsname.Relative(q.Name, z.suffix))
	inside := func(c *pipeline.Client) bool {
		pod, ok := s.clientPod(c)
		return ok && pod.Namespace() == namespace
	}
	if !inside(q.Peer()) {
		q.Reuse.While(func(c *pipeline.Client) bool { return !inside(c) })
		return nil
	}
	q.Reuse.While(inside)
	return append([]string{namespace + "." + z.suffix, z.suffix, z.Apex}, s.hostSearch...)
}

// clientMetadata gives the labels that start with "kubernetes/client-".
func (s *stage) clientMetadata(q *pipeline.Query, label string) (string, bool) {
	key, isLabel := strings.CutPrefix(label, "label/")
	if s.pods != podsVerified || !isLabel && label != "namespace" && label != "pod-name" {
		return "", false
	}
	valueFor := func(c *pipeline.Client) (string, bool) {
		pod, ok := s.clientPod(c)
		switch {
		case isLabel:
			return pod.Label(key)
		case label == "namespace":
			return pod.Namespace(), ok
		}
		return pod.Name(), ok
	}
	value, found := valueFor(q.Peer())
	q.Reuse.While(func(c *pipeline.Client) bool {
		other, ok := valueFor(c)
		return other == value && ok == found
	})
	return value, found
}
