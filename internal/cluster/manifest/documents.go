package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/keeldns/keeldns/internal/yamlfile"
)

// document is an object or a list, in YAML or in JSON.
type document interface {
	line() int
	// decode fills in a struct. Its errors are lineErrors.
	decode(into any) error
	// items returns the members of a list.
	items() ([]document, error)
}

// lineError is a fault at a line of a file.
type lineError struct {
	line  int
	cause string
}

func (e *lineError) Error() string { return fmt.Sprintf("%d: %s", e.line, e.cause) }

const notAnObject = "expected an object with a kind"

// eachYAML visits the documents of a YAML text.
func eachYAML(text string, visit func(document) error) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for line := 1; ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(text, err, line)
		}
		if node := root.Content[0]; node.Tag != "!!null" {
			line = node.Line
			if err := visit(yamlDocument{node}); err != nil {
				return err
			}
		}
	}
}

type yamlDocument struct{ node *yaml.Node }

func (d yamlDocument) line() int { return d.node.Line }

func (d yamlDocument) decode(into any) error {
	if d.node.Kind != yaml.MappingNode && d.node.Kind != yaml.AliasNode {
		return &lineError{d.line(), notAnObject}
	}
	if err := d.node.Decode(into); err != nil {
		return yamlError(err, d.line())
	}
	return nil
}

func (d yamlDocument) items() (items []document, err error) {
	var list struct{ Items []yaml.Node }
	err = d.decode(&list)
	for i := range list.Items {
		items = append(items, yamlDocument{&list.Items[i]})
	}
	return items, err
}

// syntaxError looks for what people cannot see, such as a tab, in a text that they may have written.
func syntaxError(text string, err error, line int) error {
	if len(text) > largeLoad {
		return yamlError(err, line)
	}
	at, cause, fix := yamlfile.Diagnose(text, err)
	return &lineError{cmp.Or(at, line), strings.TrimSuffix(cause+"; "+fix, "; ")}
}

// yamlError takes the line out of the library's message, and Go's types too, which mean nothing to the reader.
func yamlError(err error, line int) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		cause = mismatch.Errors[0]
	}
	if m := regexp.MustCompile(`(?s)^line (\d+): (.*)`).FindStringSubmatch(cause); m != nil {
		line, _ = strconv.Atoi(m[1])
		cause = m[2]
	}
	if m := regexp.MustCompile("(?s)^cannot unmarshal !!(\\w+)(?: (`.*`))? into (.*)").FindStringSubmatch(cause); m != nil {
		found := map[string]string{"seq": "a list", "map": "a mapping"}[m[1]] + m[2]
		if _, err := strconv.Atoi(strings.Trim(m[2], "`")); err == nil && m[1] == "str" {
			found += " in quotes"
		}
		cause = fmt.Sprintf("expected %s, found %s", describe(m[3]), found)
	}
	return &lineError{line, cause}
}

// describe names a Go type for the author of a manifest.
func describe(goType string) string {
	switch {
	case strings.HasPrefix(goType, "[]"):
		return "a list"
	case goType == "string":
		return "text"
	case goType == "int":
		return "a number"
	case goType == "bool":
		return "true or false"
	}
	return "a mapping"
}

// eachJSON visits the values of a JSON text, which may hold several.
func eachJSON(text string, visit func(document) error) error {
	whole := jsonDocument{text, 1}
	decoder, lines := json.NewDecoder(strings.NewReader(text)), lineCounter{jsonDocument: whole}
	for {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return whole.explain(err)
		}
		if err := visit(lines.find(string(raw))); err != nil {
			return err
		}
	}
}

type jsonDocument struct {
	text  string
	first int
}

func (d jsonDocument) line() int { return d.first }

func (d jsonDocument) decode(into any) error {
	if !strings.HasPrefix(d.text, "{") {
		return &lineError{d.first, notAnObject}
	}
	if err := json.Unmarshal([]byte(d.text), into); err != nil {
		return d.explain(err)
	}
	return nil
}

func (d jsonDocument) items() (items []document, err error) {
	var list struct{ Items []json.RawMessage }
	err = d.decode(&list)
	lines := lineCounter{jsonDocument: d}
	for _, raw := range list.Items {
		items = append(items, lines.find(string(raw)))
	}
	return items, err
}

func (d jsonDocument) explain(err error) error {
	offset, cause := len(d.text), "the text ends too early"
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset, cause = int(syntax.Offset)-1, syntax.Error()
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, cause = int(mismatch.Offset), fmt.Sprintf("expected %s, found a JSON %s", describe(mismatch.Type.String()), mismatch.Value)
	}
	return &lineError{d.first + strings.Count(d.text[:max(0, min(offset, len(d.text)))], "\n"), cause}
}

// lineCounter finds the parts of a document, which must be asked for in order.
type lineCounter struct{ jsonDocument }

func (c *lineCounter) find(part string) jsonDocument {
	start := strings.Index(c.text, part)
	end := start + len(part)
	found := jsonDocument{c.text[start:end], c.first + strings.Count(c.text[:start], "\n")}
	c.jsonDocument = jsonDocument{c.text[end:], found.first + strings.Count(part, "\n")}
	return found
}
