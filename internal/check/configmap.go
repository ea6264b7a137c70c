package check

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
)

const corefileKey = "Corefile"

type configMap struct {
	name, namespace string
	files           map[string]*text
}

func (d *document) configMap(object fields) configMap {
	metadata := d.mapping(object["metadata"], "metadata")
	c := configMap{d.scalar(metadata["name"], "name"), d.scalar(metadata["namespace"], "namespace"), map[string]*text{}}
	for key, value := range d.mapping(object["data"], "data") {
		c.files[key] = d.embedded(value, key)
	}
	// This is where kubectl puts a file that is not UTF-8.
	for key, value := range d.mapping(object["binaryData"], "binaryData") {
		raw, err := base64.StdEncoding.DecodeString(d.scalar(value, key))
		if err != nil {
			d.report.Errorf(d.at(value), "%s is not base64", key).Hint("move it to data")
		}
		c.files[key] = d.decode(value, string(raw))
	}
	return c
}

// customHost imports additions as the Corefiles of k3s, AKS, DigitalOcean and Gardener do.
const customHost = ".:53 {\nimport custom/*.override\n}\nimport custom/*.server\n"

// corefilesOf returns the ConfigMaps' Corefiles, each with the files of its own ConfigMap and of NAME-custom.
func (d *document) corefilesOf(all []configMap) (subjects []subject) {
	byName := map[[2]string]configMap{}
	for _, c := range all {
		byName[[2]string{c.namespace, c.name}] = c
	}
	for _, c := range all {
		main := byName[[2]string{c.namespace, strings.TrimSuffix(c.name, "-custom")}]
		names := slices.Sorted(maps.Keys(c.files))
		addition := slices.IndexFunc(names, func(name string) bool {
			return strings.HasSuffix(name, ".server") || strings.HasSuffix(name, ".override")
		})
		misspelt := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, corefileKey) })
		switch own := c.files[corefileKey]; {
		case own != nil && strings.TrimSpace(own.content) == "":
			d.report.Errorf(own.pos(0), "the Corefile is empty").Hint("indent its lines further than the key")
		case own != nil:
			custom := byName[[2]string{c.namespace, c.name + "-custom"}]
			subjects = append(subjects, subject{corefile: own, name: corefileKey, beside: keys{c.files, custom.files}, probes: allProbes()})
		case misspelt >= 0:
			d.report.Errorf(c.files[names[misspelt]].pos(0), "the server does not read the key %q", names[misspelt]).Hint("call it %q", corefileKey)
		case addition >= 0 && main.files[corefileKey] == nil:
			host := &text{content: customHost, file: d.file, origins: []int{0}}
			subjects = append(subjects, subject{corefile: host, name: corefileKey, beside: keys{custom: c.files}})
		}
	}
	return subjects
}
