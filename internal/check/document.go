package check

import (
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/yamlfile"
)

// yamlStart matches, after any comments, a document marker, a list or a first key. No server block starts so.
var yamlStart = regexp.MustCompile(`^(\s*#.*\n)*\s*(---|%YAML|\[\s*\{|- |\{?\s*("[\w-]+"\s*:|'?[a-zA-Z][\w-]*'?[ \t]*:(\s|\x{a0}|$)))`)

func isYAML(name, content string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) || yamlStart.MatchString(content)
}

// document is input in YAML or JSON. Its methods take nil for a node that is not there, and report one of the wrong kind.
type document struct {
	*text
	report *corefile.Report
	// columns has the byte offset of each column, for the lines where that was needed.
	columns map[int][]int
}

func (d *document) at(node *yaml.Node) corefile.Pos { return d.pos(node.Line) }

// subjects returns the Corefiles in the document, and reports if there are none.
func (d *document) subjects() (subjects []subject) {
	var configMaps []configMap
	for _, object := range d.objects() {
		switch fields := d.mapping(object, "each document"); {
		case strings.EqualFold(d.scalar(fields["kind"], "kind"), "ConfigMap") || fields["kind"] == nil && fields["data"] != nil:
			configMaps = append(configMaps, d.configMap(fields))
		case fields["kind"] == nil && isValues(fields):
			if s := d.values(object, fields); s.corefile.content != "" {
				subjects = append(subjects, s)
			}
		}
	}
	subjects = append(subjects, d.corefilesOf(configMaps)...)
	if len(subjects) == 0 && !d.report.Failed() {
		d.report.Errorf(d.pos(0), "there is no Corefile in it").
			Hint(`check reads a Corefile, a ConfigMap with the key "Corefile", or the coredns chart's values`)
	}
	return subjects
}

// objects returns the documents, with each List replaced by its items.
func (d *document) objects() (objects []*yaml.Node) {
	roots, err := d.parse()
	if err != nil {
		d.reportSyntax(err)
		return nil
	}
	sizes, total := map[*yaml.Node]int{}, 0
	for _, root := range roots {
		if total += expandedSize(root, sizes); total >= maxExpanded {
			d.report.Errorf(d.at(root), "with its aliases the YAML is larger than the limit of %d MiB", maxExpanded>>20)
			return nil
		}
		if root.Kind == yaml.MappingNode {
			if fields := d.mapping(root, ""); strings.HasSuffix(d.scalar(fields["kind"], "kind"), "List") {
				objects = append(objects, d.list(fields["items"], "items")...)
				continue
			}
		}
		if root.Kind == yaml.SequenceNode {
			objects = append(objects, root.Content...)
		} else {
			objects = append(objects, root)
		}
	}
	return objects
}

func (d *document) parse() (roots []*yaml.Node, err error) {
	if roots, ok := parseJSON(d.content); ok {
		return roots, nil
	}
	for decoder := yaml.NewDecoder(strings.NewReader(d.content)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, root.Content...)
	}
}

func (d *document) reportSyntax(err error) {
	line, cause, fix := yamlfile.Diagnose(d.content, err)
	d.report.Errorf(d.pos(line), "this is not valid YAML or JSON: %s", cause).Hint("%s", fix)
}

// maxExpanded bounds a document with its aliases filled in, counting each value as its text and nodeCost.
const (
	maxExpanded = 2 * corefile.MaxSize
	nodeCost    = 16
)

func expandedSize(node *yaml.Node, known map[*yaml.Node]int) int {
	if node.Kind == yaml.AliasNode {
		if size, ok := known[node.Alias]; ok {
			return size
		}
		return maxExpanded // It stands inside what it refers to.
	}
	size := nodeCost + len(node.Value)
	for _, child := range node.Content {
		size = min(size+expandedSize(child, known), maxExpanded)
	}
	if node.Anchor != "" {
		known[node] = size
	}
	return size
}

// resolve returns what a node stands for if that is of the given kind, and otherwise nil.
func (d *document) resolve(node *yaml.Node, kind yaml.Kind, what string) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node == nil || node.Tag == "!!null" {
		return nil
	}
	if node.Kind != kind {
		names := map[yaml.Kind]string{yaml.ScalarNode: "text", yaml.SequenceNode: "a list", yaml.MappingNode: "a mapping"}
		d.report.Errorf(d.at(node), "%s must be %s, not %s", what, names[kind], names[node.Kind])
		return nil
	}
	return node
}

func (d *document) scalar(node *yaml.Node, what string) string {
	if node = d.resolve(node, yaml.ScalarNode, what); node == nil {
		return ""
	}
	return node.Value
}

func (d *document) list(node *yaml.Node, what string) []*yaml.Node {
	if node = d.resolve(node, yaml.SequenceNode, what); node == nil {
		return nil
	}
	return node.Content
}

type fields map[string]*yaml.Node

// mapping returns a mapping's values by key. As for kubectl and Helm, the last of two counts.
func (d *document) mapping(node *yaml.Node, what string) fields {
	all, own := fields{}, map[string]bool{}
	if node = d.resolve(node, yaml.MappingNode, what); node == nil {
		return all
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Tag == "!!merge" {
			d.merge(all, value)
			continue
		}
		if own[key.Value] {
			d.report.Warnf(d.at(key), "%s is given twice, and the first is lost", key.Value).Hint(`keep one, or look for a missing "-"`)
		}
		all[key.Value], own[key.Value] = value, true
	}
	return all
}

func (d *document) merge(into fields, from *yaml.Node) {
	sources := []*yaml.Node{from}
	if from.Kind == yaml.SequenceNode {
		sources = from.Content
	}
	for _, source := range sources {
		for key, value := range d.mapping(source, "what << merges") {
			if into[key] == nil {
				into[key] = value
			}
		}
	}
}
