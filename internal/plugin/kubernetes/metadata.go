package kubernetes

import (
	"strings"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// Metadata implements pipeline.MetadataSource.
func (s *stage) Metadata(q *pipeline.Query, label string) (string, bool) {
	label, ours := strings.CutPrefix(label, pluginName+"/")
	if !ours {
		return "", false
	}
	if label, ok := strings.CutPrefix(label, "client-"); ok {
		return s.clientMetadata(q, label)
	}
	z := s.zoneOf(q.Asked())
	if z == nil {
		return "", false
	}
	var n name
	labels, ok := z.Relative(q.Asked())
	if ok {
		n, ok = z.parseName(labels)
	}
	if !ok {
		if label == "parse-error" {
			return "invalid query name", true
		}
		return "", false
	}
	switch label {
	case "kind":
		return n.kind, true
	case "namespace":
		return n.namespace, true
	case "service":
		return n.service, true
	case "endpoint":
		return n.Endpoint, true
	case "port-name":
		return n.Port, true
	case "protocol":
		return n.Protocol, true
	case "cluster":
		return n.Cluster, z.kind == cluster.ServiceImports
	case "zone":
		return n.Zone, s.scope.Zones
	}
	return "", false
}
