//go:build linux

package main

import (
	"fmt"
	"net"
	"strings"

	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/upstream"
	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

const (
	benchServices = 1000
	bigFile       = 100_000 // Lines of the hosts file, and records of the zone.
	bigFileAsked  = 20_000  // Of those, twice what `cache` holds, so that the directive is measured and not the cache alone.
	rewriteRules  = 200
	serverBlocks  = 100
	aclRules      = 50
	views         = 10
)

// workload is a server's files and the queries that it is timed on.
type workload struct {
	name     string
	needs    ability
	files    setup
	objects  []objects.Object // What the cluster must hold beside the Services.
	next     load.Stream
	warmUp   int // Queries.
	window   int
	run      func(load.Load) load.Outcome
	logsEach bool
}

func workloads() []workload {
	kubeadm, mix := corefile(kubeadmCorefile), podQuestions()
	hot, pod := load.Stream(serviceQuestion).Prepared(benchServices), load.Cycle(mix...)
	udp := func(name string, needs ability, files setup, next load.Stream, warmUp int) workload {
		return workload{name: name, needs: needs, files: files, next: next, warmUp: warmUp, window: 128, run: load.Load.UDP}
	}
	directive := func(name string, files setup, next load.Stream, distinct int) workload {
		return udp(name, readsCorefile, files, next.Prepared(distinct), distinct)
	}
	autopath := directive("autopath", corefile(verifyingPods(kubeadmWith("autopath @kubernetes"))), searchQuestion, benchServices)
	autopath.objects = askingPods()
	log := directive("log", corefile(kubeadmWith("log")), pod, len(mix))
	log.logsEach = true
	return []workload{
		udp("hot", echoes, kubeadm, hot, benchServices),
		udp("pod", caches, kubeadm, pod, len(mix)),
		udp("platform", caches, corefile(platformCorefile), pod, len(mix)),
		udp("miss", caches, kubeadm, uniqueQuestions("host"), 1000),
		{name: "tcp", needs: caches, files: kubeadm, next: hot, warmUp: benchServices, window: 16, run: load.Load.Pipelined},
		{name: "serial", needs: echoes, files: kubeadm, next: pod, warmUp: len(mix), window: 1, run: load.Load.Serial},
		udp("fresh", readsCorefile, kubeadm, freshQuestions(), 1000),
		directive("hosts", hostsSetup(), bigFileQuestion, bigFileAsked),
		directive("zone", zoneSetup(), bigFileQuestion, bigFileAsked),
		directive("rewrite", rewriteSetup(), rewrittenQuestion, benchServices),
		directive("blocks", blocksSetup(), stubQuestion, benchServices),
		directive("acl", aclSetup(), pod, len(mix)),
		directive("view", viewSetup(), pod, len(mix)),
		autopath,
		log,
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
	return setup{
		"Corefile": kubeadmWith("file big.zone corp.test"),
		"big.zone": "@ 300 SOA ns.example.com. admin.example.com. 1 7200 1800 86400 300\n@ 300 NS ns.example.com.\n" +
			lines(bigFile, func(n int) string { return fmt.Sprint(bigFileName(n), " 300 A ", bigFileIP(n)) }),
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

func blocksSetup() setup {
	return corefile(kubeadmCorefile + lines(serverBlocks-1, func(n int) string {
		return fmt.Sprintf("site-%d.example.net:53 {\nerrors\ncache 30\nforward . %s\n}", n, namedUpstream)
	}))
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
