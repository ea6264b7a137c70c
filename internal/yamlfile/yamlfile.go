// Package yamlfile reads YAML that people write into types with JSON tags, such as Kubernetes' own. It refuses what it
// would have to ignore, and every error names a line and a field.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/keeldns/keeldns/internal/corefile"
)

// Value is a part of a file. One that the file lacks is not Given, and has the place of the nearest that it has.
type Value struct {
	file, path string
	line       int
	node       *yaml.Node
}

// Parse returns the documents that are not empty. The name is for errors.
func Parse(name, text string) (documents []Value, err error) {
	budget := maxNodes
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			line, cause, fix := Diagnose(text, err)
			return nil, Value{file: name, line: line}.Errorf("this is not valid YAML: %s", strings.TrimSuffix(cause+"; "+fix, "; "))
		}
		node, err := expand(root.Content[0], 0, &budget)
		if err != nil {
			return nil, fmt.Errorf("%s:%w", name, err)
		}
		if document := (Value{file: name, line: node.Line, node: node}); document.Given() {
			documents = append(documents, document)
		}
	}
}

// Given says whether the file has the value, and not as null.
func (v Value) Given() bool { return v.node != nil && v.node.ShortTag() != "!!null" }

// Text is a scalar as it is written, and otherwise empty.
func (v Value) Text() string {
	if !v.Given() {
		return ""
	}
	return v.node.Value
}

// Line narrows a scalar's place to a line of its text. Only in a | block is that a line of the file too.
func (v Value) Line(n int) Value {
	if v.Given() && v.node.Style&yaml.LiteralStyle != 0 {
		v.line = v.node.Line + n
	} else {
		v.path += fmt.Sprintf(", line %d", n)
	}
	return v
}

// At goes down through mappings.
func (v Value) At(keys ...string) Value {
	for _, key := range keys {
		next := v.child("."+key, v.line, nil)
		for name, value := range v.Fields {
			if name == key {
				next = value
			}
		}
		v = next
	}
	return v
}

// Fields ranges over a mapping.
func (v Value) Fields(yield func(string, Value) bool) {
	if v.is(yaml.MappingNode) {
		for pair := range slices.Chunk(v.node.Content, 2) {
			if !yield(pair[0].Value, v.child("."+pair[0].Value, pair[0].Line, pair[1])) {
				return
			}
		}
	}
}

// Items are those of a list.
func (v Value) Items() (items []Value) {
	if v.is(yaml.SequenceNode) {
		for i, item := range v.node.Content {
			items = append(items, v.child(fmt.Sprintf("[%d]", i), item.Line, item))
		}
	}
	return items
}

func (v Value) is(kind yaml.Kind) bool { return v.node != nil && v.node.Kind == kind }

func (v Value) child(step string, line int, node *yaml.Node) Value {
	return Value{v.file, strings.TrimPrefix(v.path+step, "."), line, node}
}

// Place is FILE:LINE.
func (v Value) Place() string { return corefile.Pos{File: v.file, Line: v.line}.String() }

// Errorf puts the value's place and path before a message.
func (v Value) Errorf(format string, args ...any) error {
	place := v.Place()
	if v.path != "" {
		place += ": " + v.path
	}
	return fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...))
}
