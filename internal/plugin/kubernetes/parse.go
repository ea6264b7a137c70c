// Package kubernetes answers for a cluster's Services and Pods, as version 1.1.0 of the Kubernetes DNS specification
// has it.
package kubernetes

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/cluster/apiserver"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes/catalog"
)

const pluginName = "kubernetes"

// Directive returns the kubernetes directive.
func Directive() plugin.Directive { return plugin.Directive{Name: pluginName, Parse: parse} }

type podMode string

const (
	podsDisabled podMode = "disabled"
	podsInsecure podMode = "insecure"
	podsVerified podMode = "verified"
)

type options struct {
	zones, multicluster, fallthroughs dnsname.Zones
	// primary is the zone that PTR records point into.
	primary        string
	ttl            uint32
	namespaces     map[string]bool
	pods           podMode
	ignoreEmpty    bool
	startupTimeout time.Duration
	// hostSearch is what the kubelet appends to a Pod's search path.
	hostSearch []string

	scope      cluster.Scope
	connection connection
}

func parse(s *plugin.Setup) plugin.Builder {
	line := s.Line()
	o := &options{
		zones: line.Zones(s.Zones), ttl: catalog.DefaultTTL, namespaces: map[string]bool{}, pods: podsDisabled,
		startupTimeout: 5 * time.Second, scope: cluster.Scope{Endpoints: true},
	}
	if o.primary = catalog.ForwardZone(o.zones); o.primary == "" {
		line.Errorf("needs a zone that is not a reverse one").Hint("add the cluster's domain, such as cluster.local")
	}
	given := map[string]*corefile.Args{}
	readers := o.readers()
	for name, read := range readers {
		readers[name] = func(option *corefile.Args) {
			given[name] = option
			read(option)
		}
	}
	line.Options(readers)
	o.checkTogether(given)

	o.scope.Imports = len(o.multicluster) > 0
	if o.scope.Pods = o.pods == podsVerified; o.scope.Pods {
		o.scope.PodLabels = s.Has("metadata")
		if s.Has("autopath") {
			o.hostSearch = plugin.HostSearch(s.Source)
		}
	}
	return o.build
}

func (o *options) readers() corefile.Options {
	type args = *corefile.Args
	c := &o.connection
	return corefile.Options{
		"endpoint": func(a args) {
			if c.endpoint = a.Word("the URL"); !a.Failed() {
				if err := apiserver.CheckServer(c.endpoint); err != nil {
					a.Errorf("%v", err)
				}
			}
			catalog.IgnoreRest(a)
		},
		"tls": func(a args) {
			c.cert, c.key, c.ca = a.Word("the certificate file"), a.Word("the key file"), a.Word("the CA file")
		},
		"kubeconfig": func(a args) {
			if c.kubeconfig, c.context = a.Word("the file"), ""; a.More() {
				c.context = a.Word("the context")
			}
		},
		"apiserver_qps":          func(a args) { c.limits.QPS = rate(a) },
		"apiserver_burst":        func(a args) { c.limits.Burst = a.Int("the burst", 0, corefile.NoMax) },
		"apiserver_max_inflight": func(a args) { c.limits.InFlight = a.Int("the number of requests", 0, corefile.NoMax) },
		"startup_timeout": func(a args) {
			o.startupTimeout = a.Duration("the timeout", 0)
			catalog.IgnoreRest(a)
		},

		"namespaces": func(a args) {
			for _, name := range a.Some("a namespace") {
				o.namespaces[strings.ToLower(name)] = true
			}
		},
		"labels":           func(a args) { o.scope.Labels = selector(a) },
		"namespace_labels": func(a args) { o.scope.NamespaceLabels = selector(a) },
		"pods": func(a args) {
			o.pods = podMode(a.OneOf("the mode", string(podsDisabled), string(podsInsecure), string(podsVerified)))
		},
		"endpoint_pod_names": func(args) { o.scope.PodNames = true },
		"noendpoints":        func(args) { o.scope.Endpoints = false },
		"zonal":              func(args) { o.scope.Zones = true },
		"multicluster":       o.readMulticluster,
		"ttl":                func(a args) { o.ttl = catalog.ReadTTL(a) },
		"fallthrough":        func(a args) { o.fallthroughs = a.Fallthrough() },
		"ignore": func(a args) {
			if !a.More() {
				a.Warnf("does nothing by itself").Hint(`write "ignore empty_service"`)
				return
			}
			a.OneOf("what to ignore", "empty_service")
			o.ignoreEmpty = true
			catalog.IgnoreRest(a)
		},
	}
}

func (o *options) readMulticluster(a *corefile.Args) {
	if o.multicluster = a.Zones(nil); len(o.multicluster) == 0 {
		a.Warnf("does nothing without a zone").Hint(`name one, such as "multicluster clusterset.local"`)
	}
	for _, zone := range o.multicluster {
		if !slices.Contains(o.zones, zone) {
			a.Errorf("%s is not one of the directive's zones", zone).Hint(`add it to the "kubernetes" line`)
		}
	}
}

func (o *options) checkTogether(given map[string]*corefile.Args) {
	both := func(a, b string) bool { return given[a] != nil && given[b] != nil }
	if both("namespaces", "namespace_labels") {
		given["namespace_labels"].Errorf("cannot be combined with namespaces").Hint("keep one of the two")
	}
	if both("zonal", "noendpoints") {
		given["zonal"].Errorf("needs endpoints, which noendpoints turns off").Hint("keep one of the two")
	}
	if both("ignore", "noendpoints") && o.ignoreEmpty {
		given["ignore"].Warnf("with noendpoints every Service counts as empty").Hint("keep one of the two")
	}
	if both("kubeconfig", "endpoint") {
		given["endpoint"].Warnf("has no effect beside kubeconfig").Hint("delete it")
	}
	if given["tls"] != nil && (given["endpoint"] == nil || given["kubeconfig"] != nil) {
		given["tls"].Warnf("has no effect unless endpoint gives the API server").Hint("delete it")
	}
}

func rate(a *corefile.Args) float64 {
	word := a.Word("the rate")
	qps, err := strconv.ParseFloat(word, 32)
	if err != nil || qps < 0 || math.IsNaN(qps) || math.IsInf(qps, 0) {
		a.Errorf("the rate must be a number, 0 or more, not %q", word)
		return 0
	}
	return qps
}

// selector returns a label selector in its one spelling, so that equal ones share a watch.
func selector(a *corefile.Args) string {
	text := strings.Join(a.Some("a label selector"), " ")
	parsed, err := labels.Parse(text)
	if err != nil {
		a.Errorf("%q is not a label selector: %v", text, err).Hint(`write it as for kubectl, such as "tier in (front, edge),stage!=test"`)
		return ""
	}
	return parsed.String()
}
