package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/keeldns/keeldns/internal/corefile"
)

// isValues reports whether a mapping has one of the keys that people set most in the coredns chart's values.
func isValues(top fields) bool {
	known := strings.Fields(`servers zoneFiles extraConfig image replicaCount resources service serviceType isClusterService
		prometheus autoscaler hpa nameOverride fullnameOverride affinity nodeSelector tolerations priorityClassName
		nodeLocal kernelCache besideKubeadm verify`)
	return slices.ContainsFunc(known, func(key string) bool { return top[key] != nil })
}

// chart writes the Corefile that the coredns chart makes of its values, and notes where each line comes from.
type chart struct {
	*document
	out     strings.Builder
	origins []int
}

func (d *document) values(root *yaml.Node, top fields) subject {
	c := &chart{document: d, origins: []int{root.Line}}
	extra := d.mapping(top["extraConfig"], "extraConfig")
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		c.add(extra[name].Line, name+c.parameters(c.object(extra[name], "each entry of extraConfig", "parameters")))
	}
	if servers := top["servers"]; servers == nil {
		c.defaultServer(top)
	} else {
		c.origins[0] = servers.Line
		for _, server := range d.list(servers, "servers") {
			c.server(server)
		}
		if len(c.origins) == 1 && !d.report.Failed() {
			d.report.Errorf(d.at(servers), "servers is empty, so nothing would be served").Hint("add a server, or delete the key for the chart's default")
		}
	}
	return subject{
		corefile: &text{content: c.out.String(), file: d.file, origins: c.origins}, name: corefileKey,
		beside: keys{own: c.zoneFiles(top["zoneFiles"])}, env: c.env(top["env"]),
		probes: slices.DeleteFunc(allProbes(), func(p probe) bool {
			return d.scalar(d.mapping(top[p.field], p.field)["enabled"], "enabled") == "false"
		}),
	}
}

func (c *chart) add(origin int, lines string) {
	for line := range strings.SplitSeq(lines, "\n") {
		c.out.WriteString(line + "\n")
		c.origins = append(c.origins, origin)
	}
}

// object is mapping, with a warning of keys that the chart passes over in silence.
func (c *chart) object(node *yaml.Node, what string, known ...string) fields {
	all := c.mapping(node, what)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if !slices.Contains(known, key) {
			c.report.Warnf(c.at(all[key]), "the chart ignores %q here", key).Suggest(key, known)
		}
	}
	return all
}

// optional returns a value unless the chart's templates take it for nothing, as they do 0 and false.
func (c *chart) optional(node *yaml.Node, what string) string {
	value := c.scalar(node, what)
	if value != "" && node.Style == 0 && (value == "0" || value == "false") {
		return ""
	}
	return value
}

func (c *chart) parameters(object fields) string {
	parameters := strings.TrimRight(c.optional(object["parameters"], "parameters"), "\n")
	if strings.Contains(parameters, "\n") {
		c.report.Errorf(c.at(object["parameters"]), "parameters must be one line").Hint(`write ">-" in place of "|", or move options to configBlock`)
		parameters = strings.ReplaceAll(parameters, "\n", " ")
	}
	return strings.TrimRight(" "+parameters, " ")
}

// defaultServer stands for the chart's own, which is sound.
func (c *chart) defaultServer(top fields) {
	for _, key := range slices.Sorted(maps.Keys(top)) {
		if key != "service" && corefile.Nearest(key, []string{"servers"}) != "" {
			c.report.Warnf(c.at(top[key]), "the chart ignores %q, and serves its default Corefile", key).Hint(`did you mean "servers"?`)
		}
	}
	c.add(c.origins[0], ".:53 {\nhealth\nready\n}")
}

func (c *chart) server(node *yaml.Node) {
	server := c.object(node, "each server", "zones", "port", "plugins", "servicePort", "nodePort", "hostPort")
	var zones []string
	for _, node := range c.list(server["zones"], "zones") {
		zone := c.object(node, `each zone, as in "- zone: example.org",`, "zone", "scheme", "use_tcp")
		scheme := c.scalar(zone["scheme"], "scheme")
		if scheme != "" && !strings.HasSuffix(scheme, "://") {
			c.report.Errorf(c.at(zone["scheme"]), "the chart puts the scheme %q right before the zone", scheme).Hint("write dns:// or tls://")
			scheme = ""
		}
		zones = append(zones, scheme+cmp.Or(c.scalar(zone["zone"], "zone"), "."))
	}
	head := cmp.Or(strings.Join(zones, " "), ".")
	if port := c.optional(server["port"], "port"); port == "" {
		c.report.Warnf(c.at(node), `without a port, the coredns chart writes "%s{", which does not parse`, head).Hint(`add "port: 53"`)
	} else if head += ":" + port; len(zones) > 1 && port != "53" && !strings.ContainsAny(strings.TrimPrefix(zones[0], "dns://"), ":") {
		c.report.Warnf(c.at(server["port"]), "the chart gives the port to the last zone only, so %s is served on port 53", zones[0]).
			Hint("write the others as ZONE:%s, or give each a server of its own", port)
	}
	c.add(node.Line, head+" {")
	for _, plugin := range c.list(server["plugins"], "plugins") {
		c.plugin(plugin)
	}
	c.add(node.Line, "}")
}

func (c *chart) plugin(node *yaml.Node) {
	plugin := c.object(node, `each plugin, as in "- name: errors",`, "name", "parameters", "configBlock")
	name := c.scalar(plugin["name"], "name")
	if name == "" {
		if node.Kind != yaml.ScalarNode || node.Tag == "!!null" {
			c.report.Errorf(c.at(node), "the plugin has no name").Hint(`add "name: DIRECTIVE", or look for a "-" too many`)
		}
		return
	}
	at, line := plugin["name"].Line, name+c.parameters(plugin)
	if c.optional(plugin["configBlock"], "configBlock") == "" {
		c.add(at, line)
		return
	}
	c.add(at, line+" {")
	block := c.embedded(plugin["configBlock"], "configBlock")
	for i, line := range strings.Split(block.content, "\n") {
		c.add(block.pos(i+1).Line, line)
	}
	c.add(at, "}")
}

func (c *chart) zoneFiles(list *yaml.Node) map[string]*text {
	files := map[string]*text{}
	for _, node := range c.list(list, "zoneFiles") {
		file := c.object(node, "each zone file", "filename", "domain", "contents")
		if name := c.scalar(file["filename"], "filename"); name == "" || file["contents"] == nil {
			c.report.Errorf(c.at(node), "a zone file needs a filename and contents")
		} else {
			files[name] = c.embedded(file["contents"], "contents")
		}
	}
	return files
}

// env returns the variables that the values fix, and a stand-in for those that hold the pod's or the node's address.
func (c *chart) env(list *yaml.Node) map[string]string {
	env := map[string]string{}
	for _, node := range c.list(list, "env") {
		variable := c.mapping(node, "each variable")
		name, reference := c.scalar(variable["name"], "name"), c.mapping(c.mapping(variable["valueFrom"], "valueFrom")["fieldRef"], "fieldRef")
		addresses := map[string]string{"status.hostIP": "192.0.2.2", "status.podIP": "192.0.2.3"}
		env[name] = cmp.Or(c.scalar(variable["value"], "value"), addresses[c.scalar(reference["fieldPath"], "fieldPath")])
	}
	return env
}
