//go:build linux

package main

import (
	"fmt"
	"net"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/upstream"
	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

const (
	bigFile      = 100_000 // Lines of the hosts file, and records of the zone.
	bigFileAsked = 20_000  // Of those, twice what `cache` holds, so that the directive is measured and not the cache alone.
	rewriteRules = 200
	serverBlocks = 100
	aclRules     = 50
	views        = 10
)

// directiveWorkloads put one directive to work, on a large input or on a path that replays do not cover.
func directiveWorkloads(pod workload) []workload {
	autopath := cycling("autopath", corefile(verifyingPods(kubeadmWith("autopath @kubernetes"))), searchQuestion, benchServices)
	autopath.objects = askingPods()
	log, dnstap := pod.on("log", corefile(kubeadmWith("log"))), pod.on("dnstap", corefile(kubeadmWith("dnstap tcp://"+collectorAddress+" full")))
	log.recorder, dnstap.recorder = logLines, tappedQueries
	drop := cycling("drop", corefile(kubeadmWith("acl {\ndrop type AAAA\n}")), droppedQuestion, benchServices)
	drop.load.Window /= 8 // Dropped queries take no place in it.
	return []workload{
		cycling("hosts", hostsSetup(), bigFileQuestion, bigFileAsked),
		cycling("zone", zoneSetup(), bigFileQuestion, bigFileAsked),
		cycling("rewrite", rewriteSetup(), rewrittenQuestion, benchServices),
		cycling("blocks", blocksSetup(), stubQuestion, benchServices),
		pod.on("acl", aclSetup()),
		pod.on("view", viewSetup()),
		autopath,
		log,
		dnstap,
		drop,
		cycling("weighted", weightedSetup(), smallSets.question, setServices).with(smallSets.objects()),
		cycling("mx", mailSetup(), mailQuestion, benchServices),
		overUDP("template", readsCorefile, templateSetup(), onward(templateQuestion), 1000),
		cycling("external", corefile(kubeadmWith("k8s_external "+externalZone)), exposedQuestion, 2*setServices).with(dualStackServices()),
	}
}

func lines(count int, line func(n int) string) string {
	var text strings.Builder
	for n := range count {
		text.WriteString(line(n) + "\n")
	}
	return text.String()
}

func bigFileName(n int) string { return fmt.Sprintf("host-%d.corp.test.", n) }

func bigFileIP(n int) net.IP { return net.IP{172, 16 + byte(n>>16), byte(n >> 8), byte(n)} }

// bigFileQuestion begins with the file's last name, so that the first right answer shows that all of it is loaded.
func bigFileQuestion(i int) load.Question {
	n := bigFile - 1 - i*(bigFile/bigFileAsked)
	return load.Address(bigFileName(n), bigFileIP(n))
}

func hostsSetup() setup {
	return setup{
		"Corefile":  kubeadmWith("hosts big.hosts {\nfallthrough\n}"),
		"big.hosts": lines(bigFile, func(n int) string { return fmt.Sprint(bigFileIP(n), " ", strings.TrimSuffix(bigFileName(n), ".")) }),
	}
}

func zoneSetup() setup {
	return zoneWith(lines(bigFile, func(n int) string { return fmt.Sprint(bigFileName(n), " 300 A ", bigFileIP(n)) }))
}

func zoneWith(records string) setup {
	return setup{
		"Corefile": kubeadmWith("file big.zone corp.test"),
		"big.zone": "@ 300 SOA ns.example.com. admin.example.com. 1 7200 1800 86400 300\n@ 300 NS ns.example.com.\n" + records,
	}
}

func rewriteSetup() setup {
	return corefile(kubeadmWith(lines(rewriteRules, func(n int) string {
		return fmt.Sprintf(`rewrite name regex (.*)\.team-%d\.example\.org {1}.%s.svc.cluster.local answer auto`, n, objects.NamespaceOf(n))
	})))
}

// rewrittenQuestion asks for Service n: one time in ten through a rule, and else by its own name, which passes them all.
func rewrittenQuestion(n int) load.Question {
	if n%10 != 0 {
		return serviceQuestion(n)
	}
	return load.Address(fmt.Sprintf("svc-%d.team-%d.example.org.", n, n%rewriteRules), objects.ServiceIP(n))
}

func blocksSetup() setup { return corefile(kubeadmCorefile + stubBlocks()) }

func stubBlocks() string {
	return lines(serverBlocks-1, func(n int) string {
		return fmt.Sprintf("site-%d.example.net:53 {\nerrors\ncache 30\nforward . %s\n}", n, namedUpstream)
	})
}

// stubQuestion asks for a Service and for a name of a stub domain in turn.
func stubQuestion(n int) load.Question {
	if n%2 == 0 {
		return serviceQuestion(n)
	}
	return externalQuestion(fmt.Sprintf("api-%d.site-%d.example.net.", n, n%(serverBlocks-1)))
}

func aclSetup() setup {
	blocked := lines(aclRules-2, func(n int) string { return fmt.Sprintf("block net 10.245.%d.0/24", n) })
	return corefile(kubeadmWith("acl {\n" + blocked + "allow net 10.244.0.0/16\nblock\n}"))
}

// viewSetup has blocks for other networks ahead of the one that serves the pods.
func viewSetup() setup {
	others := lines(views-1, func(n int) string {
		return fmt.Sprintf(".:53 {\nview site-%d {\nexpr incidr(client_ip(), '10.245.%d.0/24')\n}\nforward . %s\n}", n, n, namedUpstream)
	})
	return corefile(others + kubeadmWith("view pods {\nexpr incidr(client_ip(), '10.244.0.0/16')\n}"))
}

// askingPods are in ns-0, and hold every address that the lab asks from.
func askingPods() (pods []objects.Object) {
	for _, host := range append(load.AllHosts(), wellBehavedPod) {
		pods = append(pods, objects.Pod(int(host)*objects.Namespaces, sandbox.PodIP(host)))
	}
	return pods
}

// searchQuestion is the first query of a look-up from ns-0, which autopath follows to a Service or an outside name.
func searchQuestion(n int) load.Question {
	const home = "ns-0.svc.cluster.local."
	if n%2 == 0 {
		return load.Address(fmt.Sprintf("svc-%d.%s.%s", n, objects.NamespaceOf(n), home), objects.ServiceIP(n))
	}
	return load.Address(apiName(n)+home, upstream.Address(apiName(n), 0))
}

// droppedQuestion is for a type that the acl drops, nine times in ten.
func droppedQuestion(n int) load.Question {
	if n%10 == 0 {
		return serviceQuestion(n)
	}
	return load.Empty(objects.ServiceName(n), dns.TypeAAAA, dns.RcodeSuccess).Ignored()
}

func weightedSetup() setup {
	return setup{
		"Corefile": strings.Replace(kubeadmCorefile, "loadbalance", "loadbalance weighted weights", 1),
		"weights": lines(setServices, func(i int) string {
			n := smallSets.service(i)
			return objects.ServiceName(n) + "\n" + lines(smallSets.endpoints, func(e int) string { return fmt.Sprint(objects.EndpointIP(n, e, 0), " ", 1+e) })
		}),
	}
}

const mailServers = 3

func mailSetup() setup {
	return zoneWith(lines(benchServices*mailServers, func(n int) string {
		return fmt.Sprintf("%s 300 MX 10 mail-%d.example.com.", bigFileName(n/mailServers), n)
	}))
}

func mailQuestion(n int) load.Question {
	return load.Answered(bigFileName(n), dns.TypeMX, fmt.Append(nil, "mail-", n*mailServers)).WithRecords(mailServers)
}

// templateSetup reads the address out of the name.
func templateSetup() setup {
	return corefile(kubeadmWith(`template IN A ip.test {
match ^ip-(?P<a>[0-9]+)-(?P<b>[0-9]+)-(?P<c>[0-9]+)-(?P<d>[0-9]+)[.]ip[.]test[.]$
answer "{{ .Name }} 60 IN A {{ .Group.a }}.{{ .Group.b }}.{{ .Group.c }}.{{ .Group.d }}"
}`))
}

func templateQuestion(n int) load.Question {
	ip := numberedIP(n)
	return load.Address(fmt.Sprintf("ip-%d-%d-%d-%d.ip.test.", ip[0], ip[1], ip[2], ip[3]), ip)
}

const externalZone = "apps.test."

// exposedQuestion asks for each Service's external address, and for the AAAA record that it lacks.
func exposedQuestion(i int) load.Question {
	n := firstDualStack + i/2
	name := strings.Replace(objects.ServiceName(n), "svc.cluster.local.", externalZone, 1)
	if i%2 == 0 {
		return load.Address(name, externalIP(n))
	}
	return load.Empty(name, dns.TypeAAAA, dns.RcodeSuccess)
}
