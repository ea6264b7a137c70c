package expression

import (
	"maps"
	"net/netip"

	"github.com/expr-lang/expr/ast"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// addressTest is a part of an expression that only compares the client's address with constants. Reading client_ip()
// ties an answer to one client, whereas a test shares it among all that give the same verdict.
type addressTest struct{ passes, fails pipeline.Condition }

func (t *addressTest) run(q *pipeline.Query) (passed bool) {
	if passed = t.passes(q.Peer()); passed {
		q.Reuse.While(t.passes)
	} else {
		q.Reuse.While(t.fails)
	}
	return passed
}

// patcher goes over an expression from its leaves up. It notes what that uses, and puts in addressTests.
type patcher struct {
	set       *Set
	line      *corefile.Args
	functions map[string]function
	tests     map[ast.Node]*addressTest
}

func (p *patcher) Visit(node *ast.Node) {
	var passes pipeline.Condition
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		p.use(n.Value)
	case *ast.BuiltinNode:
		p.set.readsClock = p.set.readsClock || n.Name == "now"
	case *ast.CallNode:
		passes = p.networkTest(n)
	case *ast.UnaryNode:
		if inner := p.tests[n.Node]; inner != nil && (n.Operator == "!" || n.Operator == "not") {
			passes = inner.fails
		}
	case *ast.BinaryNode:
		if passes = p.joinedTest(n); passes == nil {
			passes = listTest(n)
		}
	}
	if passes == nil {
		return
	}
	test := &addressTest{passes, func(c *pipeline.Client) bool { return !passes(c) }}
	ast.Patch(node, &ast.CallNode{
		Callee:    &ast.IdentifierNode{Value: runTest},
		Arguments: []ast.Node{&ast.IntegerNode{Value: len(p.set.tests)}},
	})
	p.use(runTest)
	p.set.tests, p.tests[*node] = append(p.set.tests, test), test
}

func (p *patcher) use(name string) {
	if name == "$env" {
		maps.Copy(p.set.used, p.functions)
	} else if f := p.functions[name]; f != nil {
		p.set.used[name] = f
	}
	if name == "metadata" && !p.set.HasMetadata {
		p.line.Warnf("metadata() never has a value").Hint(`add "metadata" to the server block`)
	}
}

// networkTest recognises incidr(client_ip(), 'NETWORK').
func (p *patcher) networkTest(call *ast.CallNode) pipeline.Condition {
	if !isCall(call, "incidr", 2) {
		return nil
	}
	text, ok := call.Arguments[1].(*ast.StringNode)
	if !ok {
		return nil
	}
	network, err := netip.ParsePrefix(text.Value)
	if err != nil {
		p.line.Warnf("incidr always fails, since %q is not a network", text.Value).Hint("write one such as 10.0.0.0/8")
	} else if isCall(call.Arguments[0], "client_ip", 0) {
		return func(c *pipeline.Client) bool { return network.Contains(c.Remote.Addr().WithZone("")) }
	}
	return nil
}

// joinedTest recognises two tests with "and" or "or" between them.
func (p *patcher) joinedTest(n *ast.BinaryNode) pipeline.Condition {
	left, right := p.tests[n.Left], p.tests[n.Right]
	if left == nil || right == nil {
		return nil
	}
	switch n.Operator {
	case "&&", "and":
		return func(c *pipeline.Client) bool { return left.passes(c) && right.passes(c) }
	case "||", "or":
		return func(c *pipeline.Client) bool { return left.passes(c) || right.passes(c) }
	}
	return nil
}

// listTest recognises client_ip() == 'ADDRESS', its negation, and client_ip() in ['ADDRESS', ...].
func listTest(n *ast.BinaryNode) pipeline.Condition {
	items := []ast.Node{n.Right}
	if list, ok := n.Right.(*ast.ArrayNode); ok && n.Operator == "in" {
		items = list.Nodes
	} else if n.Operator != "==" && n.Operator != "!=" {
		return nil
	}
	if !isCall(n.Left, "client_ip", 0) {
		return nil
	}
	listed, wanted := map[netip.Addr]bool{}, n.Operator != "!="
	for _, item := range items {
		text, ok := item.(*ast.StringNode)
		if !ok {
			return nil
		}
		// The expression compares text, so any other spelling of an address matches nobody.
		if address, err := netip.ParseAddr(text.Value); err == nil && address.String() == text.Value {
			listed[address] = true
		}
	}
	return func(c *pipeline.Client) bool { return listed[c.Remote.Addr().WithZone("")] == wanted }
}

func isCall(node ast.Node, name string, arguments int) bool {
	call, ok := node.(*ast.CallNode)
	if !ok || len(call.Arguments) != arguments {
		return false
	}
	callee, ok := call.Callee.(*ast.IdentifierNode)
	return ok && callee.Value == name
}
