//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"net"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/upstream"
	"github.com/keeldns/keeldns/test/lab/internal/load"
)

// plainService gives the objects of a Service that has a cluster IP and no endpoints.
func plainService(n int) []objects.Object { return []objects.Object{objects.Service(n)} }

func serviceQuestion(n int) load.Question {
	return load.Address(objects.ServiceName(n), objects.ServiceIP(n))
}

// endpointQuestion asks for one endpoint of a headless Service.
func endpointQuestion(n, endpoint, generation int) load.Question {
	return load.Address(fmt.Sprint("pod-", endpoint, ".", objects.ServiceName(n)), objects.EndpointIP(n, endpoint, generation))
}

func externalQuestion(name string) load.Question {
	return load.Address(name, upstream.Address(name, 0))
}

// apiName is the n-th of the outside names that pods ask for again and again.
func apiName(n int) string { return fmt.Sprintf("api-%d.example.com.", n) }

// uniqueQuestions never repeats a name, so that every query goes upstream. Its first label chooses what happens there.
func uniqueQuestions(label string) load.Stream {
	return func(int) load.Question {
		return externalQuestion(fmt.Sprintf("%s.%x.example.com.", label, rand.Uint64()))
	}
}

// onward never starts the stream again, even in another load.
func onward(stream load.Stream) load.Stream {
	n := 0
	return func(int) load.Question {
		n++
		return stream(n)
	}
}

func numberedIP(n int) net.IP { return net.IP{10 + byte(n>>24), byte(n >> 16), byte(n >> 8), byte(n)} }

// clusterQuestion has another cluster name for each n: half are pods' names, half are misses down the search path.
func clusterQuestion(n int) load.Question {
	if n%2 == 0 {
		return load.Address(objects.PodName(n/2, numberedIP(n)), numberedIP(n))
	}
	// As glibc walks the path: a name with dots in three places, and a bare one in the pod's own namespace.
	home := objects.NamespaceOf(n/8) + ".svc.cluster.local."
	tail := [...]string{".example.com." + home, ".example.com.svc.cluster.local.", ".example.com.cluster.local.", "." + home}[n/2%4]
	return load.Empty(fmt.Sprint("host-", n, tail), dns.TypeA, dns.RcodeNameError)
}

// freshQuestions never repeats a cluster name.
func freshQuestions() load.Stream { return onward(clusterQuestion) }

// podQuestions is what glibc sends with ndots:5, A and AAAA down the search path: half of the look-ups are for
// Services as NAME.NAMESPACE and half for outside names, both with skewed popularity. A third use EDNS.
func podQuestions() (questions []load.Question) {
	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	popular := rand.NewZipf(random, 1.1, 4, benchServices-1)
	for lookup := range 8000 {
		ask := func(pair ...load.Question) {
			for _, q := range pair {
				if lookup%3 == 0 {
					q = q.WithEDNS()
				}
				questions = append(questions, q)
			}
		}
		miss := func(name string) {
			ask(load.Empty(name, dns.TypeA, dns.RcodeNameError), load.Empty(name, dns.TypeAAAA, dns.RcodeNameError))
		}
		n, home := int(popular.Uint64()), objects.NamespaceOf(random.IntN(objects.Namespaces))+".svc.cluster.local."
		if lookup%2 == 0 {
			miss(fmt.Sprintf("svc-%d.%s.%s", n, objects.NamespaceOf(n), home))
			ask(serviceQuestion(n), load.Empty(objects.ServiceName(n), dns.TypeAAAA, dns.RcodeSuccess))
			continue
		}
		name := apiName(n)
		for _, suffix := range []string{home, "svc.cluster.local.", "cluster.local."} {
			miss(name + suffix)
		}
		ask(externalQuestion(name), load.Answered(name, dns.TypeAAAA, upstream.Address(name, 0)))
	}
	return questions
}
