package catalog

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// maxListed bounds the objects that one note names.
const maxListed = 4

// Named spells a key as kubectl does.
func Named(key cluster.Key) string { return key.Namespace() + "/" + key.Name() }

// Listed spells the first few hosts.
func Listed(hosts cluster.Hosts) string {
	var words []string
	for host := range hosts.All() {
		words = append(words, cmp.Or(host.Alias, host.Address.String()))
	}
	return Few(words)
}

// Few spells the start of a list.
func Few(words []string) string {
	if len(words) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:maxListed], ", "), len(words)-maxListed)
	}
	return cmp.Or(strings.Join(words, ", "), "none")
}

func (z *Zone) explainMissing(q *pipeline.Query) {
	t := q.Trace()
	if !t.Explained() {
		t.Notef("has no such name")
	}
	if z.Fallthrough.Contain(q.Name) {
		t.Notef("falls through")
	}
}

// ExplainAbsent says why there is no Service with a key, and which one may have been meant.
func (c *Catalog) ExplainAbsent(t *pipeline.Trace, kind cluster.Kind, key cluster.Key) {
	scope, namespace := c.Scope(), key.Namespace()
	switch {
	case len(c.Namespaces) > 0 && !c.Namespaces[namespace]:
		t.Notef("serves no namespace %s, since its namespaces option does not list that", namespace)
	case !c.HasNamespace(cluster.Untracked{}, namespace):
		t.Notef("finds no namespace %s%s", namespace, withLabels(scope.NamespaceLabels))
	default:
		t.Notef("finds no %s %s in namespace %s%s", kind, key.Name(), namespace, withLabels(scope.Labels))
	}
	if key.Name() != "" {
		c.suggest(t, kind, key)
	}
}

// HintAbsent is for a Service that is missing from a namespace that exists, and has no near match.
func (c *Catalog) HintAbsent(t *pipeline.Trace, kind cluster.Kind, key cluster.Key) {
	t.Hintf("Namespace %s has no %s %s%s: see kubectl -n %[1]s get %[5]ss",
		key.Namespace(), kind, key.Name(), withLabels(c.Scope().Labels), strings.ToLower(kind.String()))
}

func withLabels(selector string) string {
	if selector == "" {
		return ""
	}
	return " with the labels " + selector
}

func (c *Catalog) suggest(t *pipeline.Trace, kind cluster.Kind, key cluster.Key) {
	var homes, neighbours []string
	for service := range c.AllServices(kind) {
		switch name, namespace := service.Name(), service.Namespace(); {
		case name != key.Name() && namespace != key.Namespace(), !c.Shows(cluster.Untracked{}, namespace):
		case name == key.Name():
			homes = append(homes, namespace)
		default:
			neighbours = append(neighbours, name)
		}
	}
	if near := corefile.Nearest(key.Namespace(), homes); near != "" {
		homes = []string{near}
	}
	// Every dotted name passes through here on its search path, so an unknown namespace suggests only a single home.
	if len(homes) == 1 || c.Shows(cluster.Untracked{}, key.Namespace()) {
		for _, home := range homes[:min(len(homes), maxListed)] {
			t.Hintf("%s %s is in namespace %s: ask for %s.%s", kind, key.Name(), home, key.Name(), home)
		}
	}
	if near := corefile.Nearest(key.Name(), neighbours); near != "" {
		t.Hintf("Namespace %s has a %s %s: did you mean %s.%s?", key.Namespace(), kind, near, near, key.Namespace())
	}
}
