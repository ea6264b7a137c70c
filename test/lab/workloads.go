//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/selfsigned"
	"github.com/keeldns/keeldns/test/lab/internal/load"
)

const (
	benchServices = 1000
	// wideNames is over ten times the 85,000 or so replies that the largest reply table holds.
	wideNames = 1_000_000
)

// workload is a server's files and the queries that it is timed on.
type workload struct {
	name    string
	needs   ability
	files   setup
	objects []objects.Object // What the cluster must hold beside the Services.
	load    load.Load
	run     func(load.Load) load.Outcome
	// warmUp is a number of queries over UDP. With none, the workload itself is run for a moment.
	warmUp    int
	bothCores bool
	recorder  recorder // Nil unless the server must keep a record of each query.
}

func overUDP(name string, needs ability, files setup, next load.Stream, warmUp int) workload {
	return workload{name: name, needs: needs, files: files, load: load.Load{Next: next, Window: 128}, run: load.Load.UDP, warmUp: warmUp}
}

// cycling asks the first so many questions of a stream again and again.
func cycling(name string, files setup, next load.Stream, distinct int) workload {
	return overUDP(name, readsCorefile, files, next.Prepared(distinct), distinct)
}

// on gives the same queries on other files.
func (w workload) on(name string, files setup) workload {
	w.name, w.needs, w.files = name, readsCorefile, files
	return w
}

// by gives the same queries, sent in another way.
func (w workload) by(name string, run func(load.Load) load.Outcome, window int) workload {
	w.name, w.run, w.load.Window = name, run, window
	return w
}

func (w workload) needing(needs ability) workload {
	w.needs = needs
	return w
}

func (w workload) with(list []objects.Object) workload {
	w.objects = list
	return w
}

func (w workload) onBothCores() workload {
	w.name, w.bothCores = w.name+"-2-cores", true
	return w
}

func workloads(certificate *selfsigned.Certificate) []workload {
	kubeadm, mix := corefile(kubeadmCorefile), podQuestions()
	hot := cycling("hot", kubeadm, serviceQuestion, benchServices).needing(caches)
	pod := cycling("pod", kubeadm, load.Cycle(mix...), len(mix)).needing(caches)
	miss := overUDP("miss", caches, kubeadm, uniqueQuestions("host"), 1000)
	fresh := overUDP("fresh", readsCorefile, kubeadm, freshQuestions(), 1000)
	secure := hot.on("tls", tlsSetup(certificate))
	secure.load.TLS = certificate.Trusting()
	return slices.Concat([]workload{
		hot.needing(echoes),
		pod,
		pod.on("platform", corefile(platformCorefile)).needing(caches),
		miss,
		hot.by("tcp", load.Load.Pipelined, 16),
		pod.by("serial", load.Load.Serial, 1).needing(echoes),
		fresh,
		overUDP("wide", readsCorefile, kubeadm, func(int) load.Question { return clusterQuestion(rand.IntN(wideNames)) }, wideNames/15),
		hot.by("tcp-dial", load.Load.Dialing, 1).needing(echoes),
		secure.by("tls", load.Load.Pipelined, 16),
		secure.by("tls-serial", load.Load.Pipelined, 1),
		secure.by("tls-dial", load.Load.Dialing, 1),
		miss.on("miss-tcp", forwarding(hostUpstream, "force_tcp")),
		miss.on("miss-tls", forwarding("tls://"+hostUpstream, "tls_servername "+selfsigned.Name)),
		pod.onBothCores(),
		miss.onBothCores(),
		fresh.onBothCores(),
	}, directiveWorkloads(pod), recordWorkloads(kubeadm))
}

// tlsSetup serves the cluster over TLS too.
func tlsSetup(certificate *selfsigned.Certificate) setup {
	secure := strings.Replace(kubeadmWith("tls cert.pem key.pem"), ".:53", ".:53 tls://.:853", 1)
	return setup{"Corefile": secure, "cert.pem": certificate.CertPEM, "key.pem": certificate.KeyPEM}
}

func forwarding(to, option string) setup {
	return corefile(strings.Replace(kubeadmCorefile, "/etc/resolv.conf {", fmt.Sprintf("%s {\n%s", to, option), 1))
}
