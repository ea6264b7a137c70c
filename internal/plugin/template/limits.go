package template

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	gotemplate "text/template"
	tree "text/template/parse"
)

// The limits on rendering one record. Other queries wait meanwhile, and the client may choose the numbers in it.
const (
	maxOutput = 64 << 10
	maxSteps  = 1000
)

var (
	errTooLong = fmt.Errorf("template makes text longer than the limit of %d bytes", maxOutput)
	errTooSlow = fmt.Errorf("template takes more than the limit of %d steps", maxSteps)
)

// output takes what a template renders, and ends it at the limits. Each write is a step.
type output struct {
	text  []byte
	steps int
	// dropsHalfEscapes keeps a name that was cut inside an escape from swallowing the template's next character.
	dropsHalfEscapes bool
}

func (o *output) Write(p []byte) (int, error) { return o.WriteString(string(p)) }

func (o *output) WriteString(p string) (int, error) {
	if o.steps++; o.steps > maxSteps {
		return 0, errTooSlow
	}
	if len(o.text)+len(p) > maxOutput {
		return 0, errTooLong
	}
	if o.text = append(o.text, p...); o.dropsHalfEscapes {
		o.text = bytes.TrimRight(o.text, `\`)
	}
	return len(p), nil
}

// meter makes each block of a template start by writing nothing, so that silent loops and recursion take steps too.
func meter(list *tree.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch *tree.BranchNode
		switch node := node.(type) {
		case *tree.RangeNode:
			branch = &node.BranchNode
		case *tree.IfNode:
			branch = &node.BranchNode
		case *tree.WithNode:
			branch = &node.BranchNode
		default:
			continue
		}
		meter(branch.List)
		meter(branch.ElseList)
	}
	list.Nodes = slices.Insert(list.Nodes, 0, tree.Node(&tree.TextNode{NodeType: tree.NodeText}))
}

// functions also replaces the built-in ones that make text, since a loop could double a variable with them.
func functions() gotemplate.FuncMap {
	bounded := func(f func(...any) string) func(...any) (string, error) {
		return func(args ...any) (string, error) { return checkLength(f(args...)) }
	}
	return gotemplate.FuncMap{
		"parseInt": strconv.ParseUint,
		"printf":   func(format string, args ...any) (string, error) { return checkLength(fmt.Sprintf(format, args...)) },
		"print":    bounded(fmt.Sprint),
		"println":  bounded(fmt.Sprintln),
		"html":     bounded(gotemplate.HTMLEscaper),
		"js":       bounded(gotemplate.JSEscaper),
		"urlquery": bounded(gotemplate.URLQueryEscaper),
	}
}

func checkLength(text string) (string, error) {
	if len(text) > maxOutput {
		return "", errTooLong
	}
	return text, nil
}
