package template

import (
	"regexp"
	"strconv"
	tree "text/template/parse"
)

// plain is a template that only pastes fields between pieces of text, as most do. Rendering it takes no reflection.
type plain []func(*data) (text string, ok bool)

var pasted = regexp.MustCompile(`^\{\{(?:\.(Name|Zone|Class|Type)|\.Group\.(\w+)|index \.Match (\d))\}\}$`)

// plainOf returns nil for a template that does more.
func plainOf(root *tree.ListNode) (p plain) {
	for _, node := range root.Nodes {
		switch found := pasted.FindStringSubmatch(node.String()); {
		case node.Type() == tree.NodeText:
			text := node.String()
			p = append(p, func(*data) (string, bool) { return text, true })
		case found == nil:
			return nil
		case found[1] != "":
			p = append(p, fieldOf(found[1]))
		case found[2] != "":
			p = append(p, func(d *data) (string, bool) { return d.group(found[2]) })
		default:
			i, _ := strconv.Atoi(found[3]) // It is one digit.
			p = append(p, func(d *data) (string, bool) { return d.matched(i) })
		}
	}
	return p
}

func fieldOf(name string) func(*data) (string, bool) {
	switch name {
	case "Name":
		return func(d *data) (string, bool) { return d.Name, true }
	case "Zone":
		return func(d *data) (string, bool) { return d.Zone, true }
	case "Class":
		return func(d *data) (string, bool) { return d.Class, true }
	}
	return func(d *data) (string, bool) { return d.Type, true }
}

// render reports false for what only the whole template engine knows how to treat, such as a missing group.
func (p plain) render(out *output, d *data) bool {
	for _, piece := range p {
		text, ok := piece(d)
		if !ok {
			return false
		}
		if _, err := out.WriteString(text); err != nil {
			return false
		}
	}
	return p != nil
}
