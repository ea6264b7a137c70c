package rke

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keeldns/keeldns/internal/ask"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/yamlfile"
)

// rancherKey holds the same settings in what Rancher exports.
const rancherKey = "rancher_kubernetes_engine_config"

// Is says whether a document looks like a cluster.yml.
func Is(document yamlfile.Value) bool {
	for key := range document.Fields {
		if slices.Contains([]string{"nodes", "dns", "services", rancherKey}, key) {
			return true
		}
	}
	return false
}

// dnsBlock is all of dns:.
type dnsBlock struct {
	Provider     string              `json:"provider"`
	Upstreams    []server            `json:"upstreamnameservers"`
	ReverseCIDRs []network           `json:"reversecidrs"`
	StubDomains  map[string][]server `json:"stubdomains"`
	NodeSelector map[string]string   `json:"node_selector"`
	Tolerations  []corev1.Toleration `json:"tolerations"`
	Strategy     strategy            `json:"update_strategy"`
	Linear       linear              `json:"linear_autoscaler_params"`
	Options      options             `json:"options"`
	NodeLocal    nodeLocal           `json:"nodelocal"`
}

type nodeLocal struct {
	Address       address           `json:"ip_address"`
	NodeSelector  map[string]string `json:"node_selector"`
	Strategy      strategy          `json:"update_strategy"`
	PriorityClass string            `json:"node_local_dns_priority_class_name"`
}

type linear struct {
	CoresPerReplica           float64 `json:"cores_per_replica"`
	NodesPerReplica           float64 `json:"nodes_per_replica"`
	Min                       int32   `json:"min"`
	Max                       int32   `json:"max"`
	PreventSinglePointFailure bool    `json:"prevent_single_point_failure"`
}

// options are all priority classes.
type options struct {
	CoreDNS             string `json:"coredns_priority_class_name"`
	CoreDNSAutoscaler   string `json:"coredns_autoscaler_priority_class_name"`
	KubeDNS             string `json:"kube_dns_priority_class_name"`
	KubeDNSAutoscaler   string `json:"kube_dns_autoscaler_priority_class_name"`
	NodeLocal           string `json:"nodelocal_priority_class_name"`
	NodeLocalAutoscaler string `json:"nodelocal_autoscaler_priority_class_name"`
}

// strategy takes RKE's spelling and Rancher's.
type strategy struct {
	Type    string `json:"strategy"`
	Rolling struct {
		MaxUnavailable *intstr.IntOrString `json:"maxUnavailable"`
		MaxSurge       *intstr.IntOrString `json:"maxSurge"`
	} `json:"rollingUpdate"`
	RancherRolling struct {
		MaxUnavailable *intstr.IntOrString `json:"max_unavailable"`
		MaxSurge       *intstr.IntOrString `json:"max_surge"`
	} `json:"rolling_update"`
}

// address may be empty, which is how Rancher turns the node cache off.
type address struct{ netip.Addr }

func (a *address) UnmarshalText(text []byte) error {
	if a.Addr.UnmarshalText(text) != nil || a.Zone() != "" {
		return fmt.Errorf("%q is not an IP address", text)
	}
	return nil
}

type network string

func (n *network) UnmarshalText(text []byte) error {
	if _, err := netip.ParsePrefix(string(text)); err != nil {
		return fmt.Errorf("%q is not a range such as 10.42.0.0/16", text)
	}
	*n = network(text)
	return nil
}

type server string

func (s *server) UnmarshalText(text []byte) error {
	if _, ok := ask.ParseAddress(string(text)); !ok {
		return fmt.Errorf("%q is neither IP nor IP:PORT", text)
	}
	*s = server(text)
	return nil
}

func texts[S ~string](values []S) (all []string) {
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}

// misspellings finds slips for the keys that concern DNS, in a mapping whose other keys are RKE's to judge.
func misspellings(mapping yamlfile.Value, keys ...string) error {
	var problems []error
	for key, value := range mapping.Fields {
		if nearest := corefile.Nearest(key, keys); nearest != "" && nearest != key {
			problems = append(problems, value.Errorf("unknown field; did you mean %s?", nearest))
		}
	}
	return errors.Join(problems...)
}
