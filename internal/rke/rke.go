// Package rke turns the DNS settings of an RKE cluster.yml into a CoreDNS resource.
package rke

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/yamlfile"
)

// The providers.
const (
	coreDNS = "coredns"
	kubeDNS = "kube-dns"
	none    = "none"
)

// Cluster is what a cluster.yml asks of DNS.
type Cluster struct {
	Spec v1alpha1.Spec
	// NoProvider says that the central replicas are somebody else's. Of Spec only NodeLocal is to be run, if that.
	NoProvider bool
	// AutoscalerPriorityClass is for whatever scales the replicas.
	AutoscalerPriorityClass string
	// Workers is the number of nodes with that role.
	Workers int
	// KubeletDNS is what the kubelets must give pods as their nameserver.
	KubeletDNS netip.Addr
	// Warnings name each setting that has no effect, or another than under RKE, with its place.
	Warnings []string
}

// Read translates a cluster.yml. It is strict about dns:, and leaves the rest of the file to RKE.
func Read(document yamlfile.Value) (*Cluster, error) {
	if inner := document.At(rancherKey); inner.Given() {
		document = inner
	}
	t := translation{Cluster: &Cluster{Workers: countWorkers(document.At("nodes"))}, block: document.At("dns")}
	var badServices error
	t.services, badServices = readServices(document.At("services"))
	if err := errors.Join(misspellings(document, "dns", "services"), yamlfile.Decode(t.block, &t.dns), badServices); err != nil {
		return nil, err
	}
	t.Spec.DNSIP, t.Spec.DNSDomain = t.services.dnsIP.String(), t.services.domain
	if err := errors.Join(t.provider(), t.nodeLocal()); err != nil {
		return nil, err
	}
	t.KubeletDNS = cmp.Or(t.dns.NodeLocal.Address.Addr, t.services.dnsIP)
	if flag := t.services.kubeletFlag; flag.Given() {
		if first, _, _ := strings.Cut(flag.Text(), ","); first != t.KubeletDNS.String() && first != t.Spec.DNSIP {
			t.warn(flag, "pods ask %s, and this DNS is at %s", first, t.KubeletDNS)
		}
	}
	return t.Cluster, nil
}

// Advice says how to set RKE up around the manifests, as lines of a comment.
func (c *Cluster) Advice() []string {
	return []string{
		fmt.Sprintf("Run every kubelet with --cluster-dns=%s --cluster-domain=%s.", c.KubeletDNS, c.Spec.DNSDomain),
		"RKE would put its own DNS back. Keep this file for keeldns, and give RKE a copy with these settings:",
		"  dns:",
		"    provider: none  # and no nodelocal",
		"  services:",
		"    kubelet:",
		"      cluster_dns_server: " + c.Spec.DNSIP,
		"      cluster_domain: " + c.Spec.DNSDomain,
		"      extra_args:",
		"        cluster-dns: " + c.KubeletDNS.String(),
		"`rke up` then deletes the DNS that RKE deployed, by names that keeldns uses too. Set keeldns up right after it, not before.",
	}
}

type translation struct {
	*Cluster
	block    yamlfile.Value
	dns      dnsBlock
	services services
}

func (t *translation) warn(at yamlfile.Value, format string, args ...any) {
	t.Warnings = append(t.Warnings, at.Errorf(format, args...).Error())
}

// unused warns of those keys of a mapping that say something.
func (t *translation) unused(mapping yamlfile.Value, why string, keys ...string) {
	for key, value := range mapping.Fields {
		if slices.Contains(keys, key) && !blank(value) {
			t.warn(value, "this has no effect %s", why)
		}
	}
}

// blank recognizes the placeholders that Rancher writes for what is not set.
func blank(v yamlfile.Value) bool {
	for _, field := range v.Fields {
		if !blank(field) {
			return false
		}
	}
	return v.Text() == "" && v.Items() == nil
}

func (t *translation) provider() error {
	var (
		o             = t.dns.Options
		options       = t.block.At("options")
		coreDNSOption = []string{"coredns_priority_class_name", "coredns_autoscaler_priority_class_name"}
		kubeDNSOption = []string{"kube_dns_priority_class_name", "kube_dns_autoscaler_priority_class_name"}
	)
	switch cmp.Or(strings.ToLower(t.dns.Provider), coreDNS) {
	case coreDNS:
		t.Spec.PriorityClassName, t.AutoscalerPriorityClass = o.CoreDNS, o.CoreDNSAutoscaler
		t.unused(options, "with provider coredns", kubeDNSOption...)
		if len(t.dns.StubDomains) > 0 {
			t.warn(t.block.At("stubdomains"), "RKE ignores this with provider coredns, but keeldns forwards these domains")
		}
	case kubeDNS:
		t.Spec.PriorityClassName, t.AutoscalerPriorityClass = o.KubeDNS, o.KubeDNSAutoscaler
		t.unused(options, "with provider kube-dns", coreDNSOption...)
	case none:
		t.NoProvider = true
		t.unused(t.block, "with provider none", "upstreamnameservers", "reversecidrs", "stubdomains",
			"node_selector", "tolerations", "update_strategy", "linear_autoscaler_params")
		t.unused(options, "with provider none", slices.Concat(coreDNSOption, kubeDNSOption)...)
		return nil
	default:
		return t.block.At("provider").Errorf("%q is no provider; %s", t.dns.Provider, yamlfile.Suggest(t.dns.Provider, []string{coreDNS, kubeDNS, none}))
	}
	return t.replicas()
}
