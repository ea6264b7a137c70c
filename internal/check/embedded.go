package check

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/textfile"
)

// embedded returns the file that a YAML value holds.
func (d *document) embedded(value *yaml.Node, what string) *text {
	node := d.resolve(value, yaml.ScalarNode, what)
	if node == nil {
		return &text{file: d.file, origins: []int{value.Line}}
	}
	t := d.decode(node, node.Value)
	var source cursor
	if node.Style&yaml.FoldedStyle != 0 {
		source = cursor{d.text, node.Line + 1, d.line(node.Line + 1), false}
	} else if node.Column > 0 && node.Style&yaml.LiteralStyle == 0 && strings.Contains(t.content, "\n") {
		source = cursor{d.text, node.Line, d.from(node), node.Style&yaml.DoubleQuotedStyle != 0}
	}
	for line := range strings.SplitSeq(t.content, "\n") {
		switch {
		case node.Style&yaml.LiteralStyle != 0:
			t.origins = append(t.origins, node.Line+len(t.origins))
		case source.in != nil:
			t.origins = append(t.origins, source.pass(line))
		}
	}
	return t
}

// decode returns a file, all of which is at a node's first line, as the server would read it.
func (d *document) decode(node *yaml.Node, raw string) *text {
	content, err := textfile.Decode(strings.NewReader(raw), "the value", corefile.MaxSize)
	if err != nil {
		d.report.Errorf(d.at(node), "%v", err)
	}
	return &text{content: content, file: d.file, origins: []int{node.Line}}
}

// from returns a node's line from its column on. Columns count characters, and one line may hold the whole document.
func (d *document) from(node *yaml.Node) string {
	line := d.line(node.Line)
	if d.columns[node.Line] == nil {
		for offset := range line {
			d.columns[node.Line] = append(d.columns[node.Line], offset)
		}
	}
	if offsets := d.columns[node.Line]; node.Column <= len(offsets) {
		return line[offsets[node.Column-1]:]
	}
	return ""
}

// cursor follows a value through its YAML, where line breaks may have been folded or escaped. The library does not say
// where a value's lines came from, but their letters, digits and braces stand in the YAML in the same order.
type cursor struct {
	in      *text
	line    int
	rest    string // Of the line.
	escapes bool
}

// pass moves over a line of the value, and returns the line of the YAML on which it starts.
func (c *cursor) pass(line string) (start int) {
	for _, b := range []byte(line) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '{' || b == '}' {
			if c.find(b); start == 0 {
				start = c.line
			}
		}
	}
	if start == 0 {
		return c.line
	}
	return start
}

func (c *cursor) find(b byte) {
	for c.rest != "" || c.line < len(c.in.split) {
		if c.rest == "" {
			c.line++
			c.rest = c.in.line(c.line)
			continue
		}
		next := c.rest[0]
		if c.rest = c.rest[1:]; next == b {
			return
		}
		if next == '\\' && c.escapes && c.rest != "" {
			c.rest = c.rest[1:]
		}
	}
}
