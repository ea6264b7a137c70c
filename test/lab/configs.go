//go:build linux

package main

import (
	_ "embed"
	"strings"
)

var (
	// kubeadmCorefile is kubeadm's, with the cache left on for cluster names, which is CoreDNS's faster setting.
	//go:embed configs/kubeadm.Corefile
	kubeadmCorefile string

	// platformCorefile is a customised one, whose extra rules must not cost the common queries their speed.
	//go:embed configs/platform.Corefile
	platformCorefile string

	// Peers are set up for one core and a cache that holds every workload.
	//go:embed configs/unbound.conf
	unboundConfig string
	//go:embed configs/dnsdist.conf
	dnsdistConfig string
	//go:embed configs/dnsmasq.conf
	dnsmasqConfig string
)

// setup is the files of a server's working folder, by name.
type setup map[string]string

func corefile(text string) setup { return setup{"Corefile": text} }

// kubeadmWith is kubeadm's Corefile with more directives in its block.
func kubeadmWith(directives string) string {
	return strings.Replace(kubeadmCorefile, "    errors\n", "    errors\n"+directives+"\n", 1)
}

func verifyingPods(corefile string) string {
	return strings.Replace(corefile, "pods insecure", "pods verified", 1)
}

// uncachedCluster turns the cache off for cluster names, as kubeadm itself does.
func uncachedCluster(corefile string) string {
	return strings.Replace(corefile, "cache 30", "cache 30 {\ndisable success cluster.local\ndisable denial cluster.local\n}", 1)
}
