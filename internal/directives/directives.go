// Package directives is the table of what a Corefile may hold.
package directives

import (
	"github.com/keeldns/keeldns/internal/config"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/acl"
	anyquery "github.com/keeldns/keeldns/internal/plugin/any"
	"github.com/keeldns/keeldns/internal/plugin/auto"
	"github.com/keeldns/keeldns/internal/plugin/autopath"
	"github.com/keeldns/keeldns/internal/plugin/bind"
	"github.com/keeldns/keeldns/internal/plugin/bufsize"
	"github.com/keeldns/keeldns/internal/plugin/cache"
	"github.com/keeldns/keeldns/internal/plugin/cancel"
	"github.com/keeldns/keeldns/internal/plugin/chaos"
	"github.com/keeldns/keeldns/internal/plugin/debug"
	"github.com/keeldns/keeldns/internal/plugin/dns64"
	"github.com/keeldns/keeldns/internal/plugin/dnstap"
	"github.com/keeldns/keeldns/internal/plugin/errorlog"
	"github.com/keeldns/keeldns/internal/plugin/file"
	"github.com/keeldns/keeldns/internal/plugin/forward"
	"github.com/keeldns/keeldns/internal/plugin/header"
	"github.com/keeldns/keeldns/internal/plugin/health"
	"github.com/keeldns/keeldns/internal/plugin/hosts"
	"github.com/keeldns/keeldns/internal/plugin/k8sexternal"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes"
	"github.com/keeldns/keeldns/internal/plugin/loadbalance"
	"github.com/keeldns/keeldns/internal/plugin/local"
	"github.com/keeldns/keeldns/internal/plugin/loop"
	"github.com/keeldns/keeldns/internal/plugin/metadata"
	"github.com/keeldns/keeldns/internal/plugin/minimal"
	"github.com/keeldns/keeldns/internal/plugin/multisocket"
	"github.com/keeldns/keeldns/internal/plugin/nsid"
	"github.com/keeldns/keeldns/internal/plugin/pprof"
	"github.com/keeldns/keeldns/internal/plugin/prometheus"
	"github.com/keeldns/keeldns/internal/plugin/querylog"
	"github.com/keeldns/keeldns/internal/plugin/ready"
	"github.com/keeldns/keeldns/internal/plugin/reload"
	"github.com/keeldns/keeldns/internal/plugin/rewrite"
	"github.com/keeldns/keeldns/internal/plugin/root"
	"github.com/keeldns/keeldns/internal/plugin/shed"
	"github.com/keeldns/keeldns/internal/plugin/template"
	"github.com/keeldns/keeldns/internal/plugin/timeouts"
	"github.com/keeldns/keeldns/internal/plugin/tls"
	"github.com/keeldns/keeldns/internal/plugin/transfer"
	"github.com/keeldns/keeldns/internal/plugin/view"
	"github.com/keeldns/keeldns/internal/plugin/whoami"
)

// All returns the directives in the order of the pipeline, which is CoreDNS's whatever the order in a Corefile.
func All() []plugin.Directive {
	return []plugin.Directive{
		root.Directive(),
		metadata.Directive(),
		cancel.Directive(),
		timeouts.Directive(),
		multisocket.Directive(),
		reload.Directive(),
		nsid.Directive(),
		bufsize.Directive(),
		bind.Directive(),
		debug.Directive(),
		ready.Directive(),
		health.Directive(),
		pprof.Directive(),
		shed.Directive(),
		prometheus.Directive(),
		errorlog.Directive(),
		querylog.Directive(),
		dnstap.Directive(),
		local.Directive(),
		dns64.Directive(),
		anyquery.Directive(),
		chaos.Directive(),
		loadbalance.Directive(),
		rewrite.Directive(),
		autopath.Directive(),
		acl.Directive(),
		cache.Directive(),
		header.Directive(),
		tls.Directive(),
		minimal.Directive(),
		template.Directive(),
		transfer.Directive(),
		hosts.Directive(),
		k8sexternal.Directive(),
		kubernetes.Directive(),
		file.Directive(),
		auto.Directive(),
		loop.Directive(),
		forward.Directive(),
		whoami.Directive(),
		view.Directive(),
	}
}

// Loader returns a Loader that knows all the directives.
func Loader(source corefile.Source, port uint16) config.Loader {
	return config.Loader{Directives: All(), Explain: explain, Source: source, Port: port}
}
