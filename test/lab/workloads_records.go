//go:build linux

package main

import (
	"fmt"
	"net"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

// setServices is how many Services there are of each kind below. Their numbers lie beyond those of the plain ones.
const (
	setServices    = 100
	firstDualStack = 2000
)

var (
	smallSets = headlessSets{first: 3000, endpoints: 5}
	largeSets = headlessSets{first: 5000, endpoints: 100}
)

// recordWorkloads ask for other things than a Service's one IPv4 address.
func recordWorkloads(kubeadm setup) []workload {
	ipv6 := cycling("ipv6", kubeadm, dualStackQuestion, setServices).with(dualStackServices())
	ipv6.load.V6 = true
	truncated := func(i int) load.Question {
		n := largeSets.service(i)
		return load.Address(objects.ServiceName(n), objects.EndpointIP(n, 0, 0)[:2]).Truncated() // Any endpoint's address begins so.
	}
	whole := cycling("", kubeadm, largeSets.question, setServices).with(largeSets.objects()).by("big-tcp", load.Load.Pipelined, 16)
	whole.warmUp = 0
	return []workload{
		ipv6,
		cycling("srv", kubeadm, srvQuestion, benchServices).with(smallSets.objects()),
		cycling("ptr", kubeadm, pointerQuestion, benchServices).with(smallSets.objects()),
		cycling("big", kubeadm, truncated, setServices).with(largeSets.objects()),
		whole,
	}
}

// headlessSets are headless Services with one slice each.
type headlessSets struct{ first, endpoints int }

func (h headlessSets) service(i int) int { return h.first + 10*(i%setServices) } // See objects.IsHeadless.

func (h headlessSets) objects() (list []objects.Object) {
	for i := range setServices {
		list = append(list, objects.HeadlessService(h.service(i)), objects.EndpointRange(h.service(i), 0, h.endpoints, 0))
	}
	return list
}

// question wants all the addresses of a Service.
func (h headlessSets) question(i int) load.Question {
	n := h.service(i)
	return load.Address(objects.ServiceName(n), objects.EndpointIP(n, h.endpoints-1, 0)).WithRecords(h.endpoints)
}

func portQuestion(service int, data []byte) load.Question {
	return load.Answered("_http._tcp."+objects.ServiceName(service), dns.TypeSRV, data).WithEDNS()
}

// srvQuestion asks for a plain Service and a headless one in turn, and wants a target's address with the records.
func srvQuestion(i int) load.Question {
	if i%2 == 0 {
		return portQuestion(i, objects.ServiceIP(i)).WithRecords(1)
	}
	n := smallSets.service(i / 2)
	return portQuestion(n, objects.EndpointIP(n, 0, 0)).WithRecords(smallSets.endpoints)
}

// pointerQuestion asks in turn for the name of a Service, of an endpoint and of an address outside the cluster.
func pointerQuestion(i int) load.Question {
	ip, label := objects.ServiceIP(i), fmt.Sprint("svc-", i)
	switch n := smallSets.service(i); i % 3 {
	case 1:
		ip, label = objects.EndpointIP(n, 1, 0), fmt.Sprint("svc-", n)
	case 2:
		ip, label = net.IP{192, 0, 2, byte(i)}, "host"
	}
	return load.Answered(must.Get(dns.ReverseAddr(ip.String())), dns.TypePTR, []byte(label)).WithRecords(1)
}

func serviceIP6(n int) net.IP { return net.ParseIP(fmt.Sprintf("fd00:96::%x", n)) }

func externalIP(n int) net.IP { return net.IP{198, 19, byte(n >> 8), byte(n)} }

// dualStackServices have an external address too.
func dualStackServices() (list []objects.Object) {
	for n := firstDualStack; n < firstDualStack+setServices; n++ {
		service := objects.Service(n)
		spec := service["spec"].(objects.Fields)
		spec["ipFamilyPolicy"], spec["externalIPs"] = "RequireDualStack", []string{externalIP(n).String()}
		spec["clusterIPs"] = []string{objects.ServiceIP(n).String(), serviceIP6(n).String()}
		list = append(list, service)
	}
	return list
}

func dualStackQuestion(i int) load.Question {
	return load.Answered(objects.ServiceName(firstDualStack+i), dns.TypeAAAA, serviceIP6(firstDualStack+i))
}
