// Package manifest reads Kubernetes objects from YAML and JSON, and feeds a cluster.Store from files.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/keeldns/keeldns/internal/cluster"
)

// Manifest has the fields that DNS needs of every kind of object.
type Manifest struct {
	Metadata struct {
		Name, Namespace   string
		ResourceVersion   string `yaml:"-"`
		DeletionTimestamp string `yaml:"deletionTimestamp"`
		Labels            map[string]string
		Annotations       map[string]string `yaml:"-"`
	}
	Spec struct {
		Type         string
		ClusterIP    string   `yaml:"clusterIP"`
		ClusterIPs   []string `yaml:"clusterIPs"`
		IPs          []string
		ExternalName string   `yaml:"externalName"`
		ExternalIPs  []string `yaml:"externalIPs"`
		Ports        []port
	}
	Status struct {
		Phase        string
		PodIP        string                `yaml:"podIP"`
		PodIPs       []struct{ IP string } `yaml:"podIPs"`
		LoadBalancer struct {
			Ingress []struct{ IP, Hostname string }
		} `yaml:"loadBalancer"`
	}

	AddressType string `yaml:"addressType"`
	Ports       []port
	Endpoints   []struct {
		Addresses      []string
		Conditions     struct{ Ready *bool }
		Hostname, Zone string
		TargetRef      struct{ Name string } `yaml:"targetRef"`
	}
}

type port struct {
	Name, Protocol string
	Port           int
}

// Convert fills in o, whose Kind is set. It leaves out the values that are wrong, and names the first in its error.
func (m *Manifest) Convert(o *cluster.Object) error {
	c := converter{Object: o}
	o.Name, o.Namespace = m.Metadata.Name, m.Metadata.Namespace
	for key, value := range m.Metadata.Labels {
		o.Labels = append(o.Labels, cluster.Label{Key: key, Value: value})
	}
	switch o.Kind {
	case cluster.Services, cluster.ServiceImports:
		c.service(m)
	case cluster.EndpointSlices:
		c.slice(m)
	case cluster.Pods:
		o.Terminating = m.Metadata.DeletionTimestamp != ""
		c.address("status.podIP", m.Status.PodIP)
		for _, entry := range m.Status.PodIPs {
			c.address("status.podIPs", entry.IP)
		}
	}
	return c.err
}

type converter struct {
	*cluster.Object
	err error
}

func (c *converter) failf(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

func (c *converter) service(m *Manifest) {
	spec := &m.Spec
	c.ports("spec.ports", spec.Ports)
	switch spec.Type {
	case "ExternalName":
		c.Type, c.ExternalName = cluster.ExternalName, spec.ExternalName
	case "Headless":
		c.Type = cluster.Headless
	case "", "ClusterIP", "NodePort", "LoadBalancer", "ClusterSetIP":
		c.clusterIPs("spec.clusterIP", spec.ClusterIP)
		c.clusterIPs("spec.clusterIPs", spec.ClusterIPs...)
		c.clusterIPs("spec.ips", spec.IPs...)
	default:
		c.failf("spec.type: %q is not a type of Service", spec.Type)
	}
	for _, text := range spec.ExternalIPs {
		if host, ok := c.host("spec.externalIPs", text); ok {
			c.External = append(c.External, host)
		}
	}
	for _, ingress := range m.Status.LoadBalancer.Ingress {
		if host, ok := c.host("status.loadBalancer.ingress", ingress.IP); ok {
			c.External = append(c.External, host)
		} else if ingress.Hostname != "" {
			c.External = append(c.External, cluster.Host{Alias: ingress.Hostname})
		}
	}
}

func (c *converter) clusterIPs(field string, texts ...string) {
	for _, text := range texts {
		if text == "None" {
			c.Type = cluster.Headless
		} else {
			c.address(field, text)
		}
	}
}

func (c *converter) slice(m *Manifest) {
	c.ports("ports", m.Ports)
	for _, e := range m.Endpoints {
		for _, text := range e.Addresses {
			host, ok := cluster.Host{Alias: text}, text != ""
			if m.AddressType != "FQDN" {
				host, ok = c.host("endpoints.addresses", text)
			}
			if ok && (e.Conditions.Ready == nil || *e.Conditions.Ready) {
				c.Endpoints = append(c.Endpoints, cluster.Endpoint{Host: host, Hostname: e.Hostname, Pod: e.TargetRef.Name, Zone: e.Zone})
			}
		}
	}
}

func (c *converter) ports(field string, ports []port) {
	for _, p := range ports {
		protocol := cmp.Or(p.Protocol, "TCP")
		switch upper := strings.ToUpper(protocol); {
		case p.Port < 0 || p.Port > 65535:
			c.failf("%s: %d is not a port number", field, p.Port)
		case upper != "TCP" && upper != "UDP" && upper != "SCTP":
			c.failf("%s: the protocol is %q, and must be TCP, UDP or SCTP", field, protocol)
		default:
			c.Ports = append(c.Ports, cluster.Port{Name: p.Name, Protocol: protocol, Number: uint16(p.Port)})
		}
	}
}

func (c *converter) address(field, text string) {
	if host, ok := c.host(field, text); ok {
		c.AddAddress(host.Address)
	}
}

func (c *converter) host(field, text string) (cluster.Host, bool) {
	address, ok := cluster.ParseAddress(text)
	if !ok && text != "" {
		c.failf("%s: %q is not an IP address", field, text)
	}
	return cluster.Host{Address: address}, ok
}

// check refuses what an API server would have refused or filled in, as far as it would break DNS.
func check(o *cluster.Object) error {
	c := converter{Object: o}
	if o.Name == "" {
		return errors.New("metadata.name is missing")
	}
	if o.Kind == cluster.Pods || o.Kind == cluster.EndpointSlices {
		c.name("metadata.name", o.Name)
	} else {
		c.label("metadata.name", o.Name)
	}
	c.label("metadata.namespace", o.Namespace)
	c.name("spec.externalName", o.ExternalName)
	for _, p := range o.Ports {
		c.label("the port name", p.Name)
	}
	for _, host := range o.External {
		c.name("status.loadBalancer.ingress", host.Alias)
	}
	for _, e := range o.Endpoints {
		c.label("endpoints.hostname", e.Hostname)
		c.name("endpoints.addresses", e.Alias)
		c.name("endpoints.targetRef.name", e.Pod)
	}
	switch {
	case o.Kind == cluster.EndpointSlices:
		c.label("the label "+cluster.ServiceLabel, o.Label(cluster.ServiceLabel))
		c.label("the label "+cluster.ImportLabel, o.Label(cluster.ImportLabel))
	case o.Kind != cluster.Services:
	case o.Type == cluster.ExternalName && o.ExternalName == "":
		c.failf("spec.externalName is missing")
	case o.Type == cluster.ClusterIP && len(o.Addresses) == 0:
		c.failf("spec.clusterIP is missing, and there is no API server to choose one: give an address, or None")
	}
	return c.err
}

const nameLetters = "abcdefghijklmnopqrstuvwxyz0123456789-"

func (c *converter) label(field, text string) {
	if len(text) > 63 || strings.Trim(text, nameLetters) != "" {
		c.failf("%s: %q must be at most 63 lower-case letters, digits and dashes", field, text)
	}
}

func (c *converter) name(field, text string) {
	if len(text) > 254 || strings.Trim(text, nameLetters+".") != "" || strings.Contains("."+text, "..") {
		c.failf("%s: %q must be a name of lower-case letters, digits, dashes and dots", field, text)
	}
}
