package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseJSON reads one or more JSON values, if that is what content holds. The YAML library refuses some of JSON's
// escapes, and values that follow each other.
func parseJSON(content string) (roots []*yaml.Node, ok bool) {
	const maxDepth = 1000
	decoder := json.NewDecoder(strings.NewReader(content))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	for line, offset := 1, int64(0); len(open) < maxDepth; {
		token, err := decoder.Token()
		if err != nil {
			return open[0].Content, errors.Is(err, io.EOF) && len(open) == 1
		}
		line, offset = line+strings.Count(content[offset:decoder.InputOffset()], "\n"), decoder.InputOffset()
		node, parent := &yaml.Node{Line: line}, open[len(open)-1]
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Kind, node.Tag = yaml.ScalarNode, "!!null"
		default:
			node.Kind, node.Value = yaml.ScalarNode, fmt.Sprint(token)
		}
		parent.Content = append(parent.Content, node)
	}
	return nil, false
}
