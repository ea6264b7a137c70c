package objects

import (
	"fmt"
	"net"
)

// Measurements run on clusters of numbered objects, whose names and addresses follow from their numbers.
const (
	Namespaces          = 50
	EndpointsPerService = 15
)

// NamespaceOf gives the namespace of Service or Pod n.
func NamespaceOf(n int) string { return fmt.Sprint("ns-", n%Namespaces) }

// Namespace is the namespace of Service or Pod n.
func Namespace(n int) Object {
	return Object{"kind": "Namespace", "metadata": Fields{"name": NamespaceOf(n)}}
}

// ServiceName gives the DNS name of Service n.
func ServiceName(n int) string {
	return fmt.Sprintf("svc-%d.ns-%d.svc.cluster.local.", n, n%Namespaces)
}

// ServiceIP gives the cluster IP of Service n.
func ServiceIP(n int) net.IP { return net.IP{10, 100 + byte(n>>16), byte(n >> 8), byte(n)} }

// Service is Service n, with a cluster IP.
func Service(n int) Object { return service(n, ServiceIP(n).String()) }

// HeadlessService is Service n, without one.
func HeadlessService(n int) Object { return service(n, "None") }

func service(n int, clusterIP string) Object {
	return Object{
		"kind":     "Service",
		"metadata": Fields{"name": fmt.Sprint("svc-", n), "namespace": NamespaceOf(n)},
		"spec":     Fields{"clusterIP": clusterIP, "ports": []Fields{{"name": "http", "port": 80}}},
	}
}

// IsHeadless tells whether the slices of Service n are those of a StatefulSet, with endpoints named pod-0 and up.
func IsHeadless(n int) bool { return n%10 == 0 }

// EndpointIP gives the address of an endpoint of Service n. Endpoint 0 moves with each generation, of which there are 8.
func EndpointIP(n, endpoint, generation int) net.IP {
	id := n*EndpointsPerService + endpoint
	if endpoint == 0 {
		id += generation << 21
	}
	return net.IP{100, byte(id >> 16), byte(id >> 8), byte(id)}
}

// EndpointSlice is the usual one slice of Service n.
func EndpointSlice(n, generation int) Object {
	return EndpointRange(n, 0, EndpointsPerService, generation)
}

// EndpointRange is a slice of Service n that holds count endpoints, starting with the given one.
func EndpointRange(n, first, count, generation int) Object {
	name, namespace := fmt.Sprint("svc-", n), NamespaceOf(n)
	labels := Fields{"kubernetes.io/service-name": name}
	var endpoints []Fields
	for i := first; i < first+count; i++ {
		endpoint := Fields{
			"addresses": []string{EndpointIP(n, i, generation).String()}, "conditions": Fields{"ready": true},
			"nodeName": fmt.Sprint("node-", (n+i)%500), "zone": "zone-a",
			"targetRef": Fields{
				"kind": "Pod", "namespace": namespace,
				"name": fmt.Sprintf("%s-7c9d5b6f48-%05x", name, i), "uid": fmt.Sprintf("%036x", n<<8+i),
			},
		}
		if IsHeadless(n) {
			endpoint["hostname"], labels["service.kubernetes.io/headless"] = fmt.Sprint("pod-", i), ""
		}
		endpoints = append(endpoints, endpoint)
	}
	return Object{
		"kind": "EndpointSlice", "metadata": Fields{"name": fmt.Sprint(name, "-", first+1), "namespace": namespace, "labels": labels},
		"addressType": "IPv4", "ports": []Fields{{"name": "http", "port": 8080}}, "endpoints": endpoints,
	}
}

// PodName gives the DNS name of a pod address in the namespace of Pod n.
func PodName(n int, ip net.IP) string {
	return fmt.Sprintf("%d-%d-%d-%d.ns-%d.pod.cluster.local.", ip[0], ip[1], ip[2], ip[3], n%Namespaces)
}

// Pod is a running Pod with the labels, settings and status that a Deployment's pod commonly has.
func Pod(n int, ip net.IP) Object {
	app := fmt.Sprint("app-", n/10)
	return Object{
		"kind": "Pod",
		"metadata": Fields{
			"name": fmt.Sprintf("%s-7c9d5b6f48-%05x", app, n), "namespace": NamespaceOf(n),
			"labels":      Fields{"app.kubernetes.io/name": app, "app.kubernetes.io/version": "1.2.3", "pod-template-hash": "7c9d5b6f48"},
			"annotations": Fields{"prometheus.io/scrape": "true", "checksum/config": fmt.Sprintf("%064x", n/10)},
		},
		"spec": Fields{"nodeName": fmt.Sprint("node-", n%500), "containers": []Fields{{
			"name": "main", "image": app + ":1.2.3", "ports": []Fields{{"name": "http", "containerPort": 8080}},
			"env":            []Fields{{"name": "LOG_LEVEL", "value": "info"}, {"name": "DATABASE", "value": ServiceName(n)}},
			"resources":      Fields{"requests": Fields{"cpu": "100m", "memory": "128Mi"}},
			"readinessProbe": Fields{"httpGet": Fields{"path": "/ready", "port": 8080}},
		}}},
		"status": Fields{
			"phase": "Running", "podIP": ip.String(), "podIPs": []Fields{{"ip": ip.String()}},
			"conditions": []Fields{{"type": "Ready", "status": "True"}, {"type": "PodScheduled", "status": "True"}},
		},
	}
}
