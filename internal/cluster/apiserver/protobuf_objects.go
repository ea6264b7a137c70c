package apiserver

import (
	"cmp"
	"math"

	"github.com/keeldns/keeldns/internal/cluster"
)

// The field numbers here are those of k8s.io/api's generated.proto files, which never change. The tests check them
// against that module's own encoder.

func (it *item) fromProtobuf(object message) {
	it.reset()
	it.metadata(object.child(1))
	switch it.Kind {
	case cluster.Services:
		it.serviceSpec(object.child(2))
		it.loadBalancer(object.child(3).child(1))
	case cluster.EndpointSlices:
		it.slice(object)
	case cluster.Pods:
		it.podStatus(object.child(3))
	}
}

func (it *item) metadata(m message) {
	for f := (field{}); m.next(&f); {
		switch f.number {
		case 1:
			it.Name = f.text()
		case 3:
			it.Namespace = f.text()
		case 6:
			it.version = f.text()
		case 9: // deletionTimestamp
			it.Terminating = it.Kind == cluster.Pods
		case 11:
			it.Labels = append(it.Labels, cluster.Label{Key: f.textOf(1), Value: f.textOf(2)})
		case 12: // annotations
			switch f.textOf(1) {
			case listEndAnnotation:
				it.endsList = f.textOf(2) == "true"
			case triggerAnnotation:
				it.triggered = f.textOf(2)
			}
		}
	}
}

func (it *item) serviceSpec(m message) {
	whole := m
	for f := (field{}); m.next(&f); {
		switch f.number {
		case 1:
			it.port(f.message)
		case 3, 18: // clusterIP, clusterIPs
			if f.text() == "None" {
				it.Type = cluster.Headless
			} else {
				it.address(f.text())
			}
		case 5: // externalIPs
			it.external(f.text(), "")
		}
	}
	if whole.textOf(4) == "ExternalName" {
		it.Type, it.ExternalName, it.Addresses = cluster.ExternalName, whole.textOf(10), it.Addresses[:0]
	}
}

func (it *item) loadBalancer(m message) {
	for f := (field{}); m.next(&f); {
		if f.number == 1 { // ingress: ip, hostname
			it.external(f.textOf(1), f.textOf(2))
		}
	}
}

func (it *item) external(ip, hostname string) {
	if address, ok := cluster.ParseAddress(ip); ok {
		it.External = append(it.External, cluster.Host{Address: address})
	} else if hostname != "" {
		it.External = append(it.External, cluster.Host{Alias: hostname})
	}
}

// port reads a ServicePort or an EndpointPort, which begin alike.
func (it *item) port(m message) {
	if number := m.find(3).varint; number <= math.MaxUint16 {
		it.Ports = append(it.Ports, cluster.Port{Name: m.textOf(1), Protocol: cmp.Or(m.textOf(2), "TCP"), Number: uint16(number)})
	}
}

func (it *item) slice(m message) {
	aliases := m.textOf(4) == "FQDN" // addressType
	for f := (field{}); m.next(&f); {
		switch f.number {
		case 2:
			it.endpoint(f.message, aliases)
		case 3:
			it.port(f.message)
		}
	}
}

func (it *item) endpoint(m message, aliases bool) {
	var shared cluster.Endpoint
	first := len(it.Endpoints)
	for f := (field{}); m.next(&f); {
		switch f.number {
		case 1: // addresses
			if aliases && f.text() != "" {
				it.Endpoints = append(it.Endpoints, cluster.Endpoint{Host: cluster.Host{Alias: f.text()}})
			} else if address, ok := cluster.ParseAddress(f.text()); ok {
				it.Endpoints = append(it.Endpoints, cluster.Endpoint{Host: cluster.Host{Address: address}})
			}
		case 2: // conditions
			if ready := f.find(1); ready.number != 0 && ready.varint == 0 {
				it.Endpoints = it.Endpoints[:first]
				return
			}
		case 3:
			shared.Hostname = f.text()
		case 4: // targetRef
			shared.Pod = f.textOf(3)
		case 7:
			shared.Zone = f.text()
		}
	}
	for i := first; i < len(it.Endpoints); i++ {
		shared.Host = it.Endpoints[i].Host
		it.Endpoints[i] = shared
	}
}

func (it *item) podStatus(m message) {
	for f := (field{}); m.next(&f); {
		switch f.number {
		case 6: // podIP
			it.address(f.text())
		case 12: // podIPs
			it.address(f.textOf(1))
		}
	}
}

func (it *item) address(text string) {
	if address, ok := cluster.ParseAddress(text); ok {
		it.AddAddress(address)
	}
}
