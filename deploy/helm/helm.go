// Package helm holds the chart's tests. Those that run helm have the tag e2e, and need no cluster.
package helm

// A chart cannot read files outside its folder, and helm complains of links.
//go:generate cp ../operator/addons.x-k8s.io_coredns.yaml ../operator/operator.yaml keeldns/files/operator/
