package rke

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keeldns/keeldns/internal/yamlfile"
)

// RKE's defaults.
const (
	defaultServiceRange = "10.43.0.0/16"
	defaultDNSServer    = "10.43.0.10"
	defaultDomain       = "cluster.local"
)

// services is what services: says about DNS.
type services struct {
	dnsIP  netip.Addr
	domain string
	ipvs   bool
	// kubeletFlag is a --cluster-dns that overrides RKE's own.
	kubeletFlag yamlfile.Value
}

func readServices(block yamlfile.Value) (s services, err error) {
	kubelet := block.At("kubelet")
	api := block.At("kube-api")
	if !api.Given() && block.At("kube_api").Given() { // Rancher's spelling.
		api = block.At("kube_api")
	}
	s.ipvs = strings.EqualFold(block.At("kubeproxy", "extra_args", "proxy-mode").Text(), "ipvs")
	s.kubeletFlag = kubelet.At("extra_args", "cluster-dns")
	var badAddress, badDomain error
	s.dnsIP, badAddress = readDNSServer(kubelet.At("cluster_dns_server"), api.At("service_cluster_ip_range"))
	s.domain, badDomain = readDomain(kubelet)
	return s, errors.Join(
		misspellings(block, "kubelet"), misspellings(kubelet, "cluster_dns_server", "cluster_domain"),
		misspellings(api, "service_cluster_ip_range"), badAddress, badDomain)
}

func readDNSServer(field, rangeField yamlfile.Value) (netip.Addr, error) {
	var (
		given  address
		ranges string
	)
	if err := errors.Join(yamlfile.Decode(field, &given), yamlfile.Decode(rangeField, &ranges)); err != nil {
		return netip.Addr{}, err
	}
	dnsIP, ranges := cmp.Or(given.Addr, netip.MustParseAddr(defaultDNSServer)), cmp.Or(ranges, defaultServiceRange)
	for text := range strings.SplitSeq(ranges, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return netip.Addr{}, rangeField.Errorf("%q is not a range such as %s", text, defaultServiceRange)
		}
		if prefix.Contains(dnsIP) {
			return dnsIP, nil
		}
	}
	return netip.Addr{}, field.Errorf("%s is outside service_cluster_ip_range, %s, so no Service can have it", dnsIP, ranges)
}

// readDomain gives the domain in which pods search.
func readDomain(kubelet yamlfile.Value) (domain string, err error) {
	field := kubelet.At("extra_args", "cluster-domain")
	if !field.Given() {
		field = kubelet.At("cluster_domain")
	}
	if err := yamlfile.Decode(field, &domain); err != nil {
		return "", err
	}
	domain = strings.ToLower(strings.TrimSuffix(cmp.Or(domain, defaultDomain), "."))
	if len(validation.IsDNS1123Subdomain(domain)) > 0 {
		return "", field.Errorf("%q is not a domain name", field.Text())
	}
	return domain, nil
}

func countWorkers(nodes yamlfile.Value) (workers int) {
	for _, node := range nodes.Items() {
		if slices.ContainsFunc(node.At("role").Items(), func(role yamlfile.Value) bool { return role.Text() == "worker" }) {
			workers++
		}
	}
	return workers
}
