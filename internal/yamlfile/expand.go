package yamlfile

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Aliases can make a short file endless. A value counts once more for each textPerNode bytes of its text.
const (
	maxNodes    = 250_000
	textPerNode = 64
	maxDepth    = 100
)

// expand copies a tree with its aliases filled in and its << keys merged. Its errors start with a line.
func expand(node *yaml.Node, depth int, budget *int) (*yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if *budget -= 1 + len(node.Value)/textPerNode; *budget < 0 || depth > maxDepth {
		return nil, fmt.Errorf("%d: with its aliases filled in, the file passes the limit of %d values or %d levels", node.Line, maxNodes, maxDepth)
	}
	plain := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: node.Line}
	for _, child := range node.Content {
		child, err := expand(child, depth+1, budget)
		if err != nil {
			return nil, err
		}
		plain.Content = append(plain.Content, child)
	}
	if plain.Kind == yaml.MappingNode {
		return plain, merge(plain)
	}
	return plain, nil
}

func merge(mapping *yaml.Node) error {
	var (
		own, sources []*yaml.Node
		lines        = map[string]int{}
	)
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("%d: a key must be text; a value that starts with {{ needs quotes", key.Line)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		case key.Tag == "!!merge":
			sources = append(sources, value)
		case lines[key.Value] != 0:
			return fmt.Errorf("%d: %s is given twice, first on line %d", key.Line, key.Value, lines[key.Value])
		default:
			own, lines[key.Value] = append(own, pair...), key.Line
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return fmt.Errorf("%d: << can merge only mappings", source.Line)
		}
		for pair := range slices.Chunk(source.Content, 2) {
			if key := pair[0]; lines[key.Value] == 0 {
				own, lines[key.Value] = append(own, pair...), key.Line
			}
		}
	}
	mapping.Content = own
	return nil
}
