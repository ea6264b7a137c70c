package corefile

import (
	"path/filepath"
	"slices"
	"strings"
)

// Parse returns the server blocks of a Corefile's text. After an error in the report they are only a best guess,
// good for finding more errors.
//
// A slip that CoreDNS starts with, such as a "}" too many at the end, is a warning and means here what it means there.
func Parse(path, text string, source Source, report *Report) []Block {
	x := expander{source: source, report: report, snippets: map[string][]token{}, globs: map[string][]string{}}
	if x.enterFile(Pos{File: path}, path, filepath.Clean(path), text); x.stopped {
		return nil
	}
	p := parser{tokens: x.tokens, report: report}
	for _, t := range p.tokens {
		p.unclosed += t.nesting()
	}
	var blocks []Block
	for len(p.tokens) > 0 {
		if block, ok := p.block(); ok {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

type parser struct {
	tokens []token
	last   token // The one taken last.
	report *Report
	// unclosed is how many more "{" there are than "}", less those explained so far. Only while it is not zero does
	// the parser look at indentation, to find the place of the fault and go on from there.
	unclosed int
	tooDeep  bool
}

func (t token) nesting() int {
	switch t.text {
	case "{":
		return 1
	case "}":
		return -1
	}
	return 0
}

func (p *parser) take() token {
	p.last, p.tokens = p.tokens[0], p.tokens[1:]
	return p.last
}

func (p *parser) at(text string) bool { return len(p.tokens) > 0 && p.tokens[0].text == text }

func (p *parser) onSameLine() bool { return len(p.tokens) > 0 && !p.tokens[0].startsLine }

func (p *parser) block() (block Block, ok bool) {
	head := p.tokens[0]
	if p.at("}") {
		p.strayBraces()
		return block, false
	}
	block.Pos, block.Keys = head.Pos, p.keys()
	braced := p.at("{") // Without braces, the block is the rest of the file.
	if braced {
		p.take()
	}
	var closed bool
	block.Directives, closed = p.directives(head, 1)
	endsInBrace := p.last.text == "}"
	switch {
	case p.tooDeep:
		return block, false
	case braced && !closed && endsInBrace && p.unclosed == 1 && !holdsServerBlock(block.Directives):
		p.report.Warnf(block.Pos, "the server block is never closed").Hint(`add a "}" at the end`)
	case braced && !closed:
		p.report.Errorf(block.Pos, "the server block is never closed").Hint(`add a "}" at its end, or at the end of a block inside it`)
		return block, false // Which of its lines belong where is unknown.
	case !braced && closed:
		p.unclosed++
		p.report.Warnf(block.Pos, `this line starts a server block that has a "}" but no "{"`).
			Hint(`end the line with " {", or look above for a "}" too many`)
	}
	if last := len(block.Directives) - 1; last >= 0 && block.Directives[last].Inline {
		p.report.Errorf(p.last.Pos, `the "}" that closes a server block cannot share its line with %q`, block.Directives[last].Name).
			Hint("give it a line of its own")
	}
	if len(block.Keys) == 0 {
		p.report.Warnf(block.Pos, "the server block names no zone, so it is left out").Hint(`write one before the "{", such as ".:53"`)
	}
	return block, len(block.Keys) > 0
}

func holdsServerBlock(directives []Directive) bool {
	return slices.ContainsFunc(directives, func(d Directive) bool { return d.LooksLikeServerBlock() || holdsServerBlock(d.Block) })
}

func (p *parser) strayBraces() {
	at := p.tokens[0].Pos
	for p.at("}") {
		p.take()
		p.unclosed++
	}
	problemf := p.report.Errorf
	if len(p.tokens) == 0 {
		problemf = p.report.Warnf
	}
	problemf(at, `this "}" closes nothing`).Hint(`remove it, or look above for a missing "{"`)
}

func (p *parser) keys() (keys []string) {
	for more := true; more && len(p.tokens) > 0 && !p.at("{"); {
		key, comma := strings.CutSuffix(p.take().text, ",")
		if key != "" {
			keys = append(keys, key)
		}
		if more = comma || p.onSameLine(); comma && (len(p.tokens) == 0 || p.at("{")) {
			p.report.Errorf(p.last.Pos, "no zone follows the comma after %q", key).Hint("remove the comma")
		}
	}
	return keys
}

// directives reads the lines of the block whose first line starts with head.
func (p *parser) directives(head token, depth int) (list []Directive, closed bool) {
	var heads []token // The first word of each in list.
	for len(p.tokens) > 0 {
		next := p.tokens[0]
		switch {
		case p.lacksClosingBrace(head, heads):
			p.unclosed--
			p.report.Errorf(head.Pos, "the block of %q is never closed", head.text).Hint(`add a "}" above %s`, next.Pos)
			return list, true
		case p.at("}"):
			if owner := p.lacksOpeningBrace(head, heads); owner >= 0 && !list[owner].HasBlock {
				p.take()
				p.unclosed++
				p.report.Errorf(list[owner].Pos, `the block of %q has no "{"`, list[owner].Name).Hint(`end this line with " {"`)
				list[owner].HasBlock, list[owner].Block = true, slices.Clone(list[owner+1:])
				list, heads = list[:owner+1], heads[:owner+1]
				continue
			}
			if !p.take().startsLine && len(list) > 0 {
				list[len(list)-1].Inline = true
			}
			return list, true
		case p.at("{") && len(list) > 0 && !list[len(list)-1].HasBlock:
			last := &list[len(list)-1]
			p.report.Errorf(next.Pos, `this "{" stands on a line of its own`).Hint("move it to the end of the %q line", last.Name)
			p.nested(last, heads[len(heads)-1], depth)
		case p.at("{"):
			p.report.Errorf(next.Pos, `this "{" follows no directive`).Hint(`remove it, and its "}"`)
			p.nested(new(Directive), next, depth)
		default:
			if !next.startsLine && len(list) > 0 {
				p.report.Errorf(next.Pos, `%q follows a "}" on the same line`, next.text).Hint("start a new line")
			}
			if d := p.directive(depth); depth > 1 || !p.hasTightBlock(d) {
				list, heads = append(list, d), append(heads, next)
			}
		}
	}
	return list, false
}

func (p *parser) directive(depth int) Directive {
	head := p.take()
	d := Directive{Pos: head.Pos, Name: head.text}
	for p.onSameLine() && !p.at("{") && !p.at("}") {
		d.Args = append(d.Args, p.take().text)
	}
	if p.onSameLine() && p.at("{") {
		p.nested(&d, head, depth)
	}
	return d
}

func (p *parser) nested(d *Directive, head token, depth int) {
	if p.take(); depth >= MaxNesting {
		p.report.Errorf(head.Pos, "blocks are nested deeper than the limit of %d", MaxNesting).Hint(`look above for a missing "}"`)
		p.tokens, p.tooDeep = nil, true
		return
	}
	d.HasBlock = true
	d.Block, _ = p.directives(head, depth+1) // The server block reports a missing brace.
}

// lacksClosingBrace reports whether the next line has left the block of head by its indentation alone.
func (p *parser) lacksClosingBrace(head token, heads []token) bool {
	next := p.tokens[0]
	if p.unclosed <= 0 || !next.startsLine || next.File != head.File || len(heads) == 0 || heads[0].indent <= head.indent {
		return false
	}
	if next.text == "}" {
		return next.indent < head.indent && len(p.tokens) > 1
	}
	return next.indent <= head.indent
}

// lacksOpeningBrace returns which of heads the next "}" belongs to by its indentation, or -1 if it closes head's block.
func (p *parser) lacksOpeningBrace(head token, heads []token) int {
	brace := p.tokens[0]
	if p.unclosed >= 0 || !brace.startsLine || brace.indent <= head.indent || len(p.tokens) == 1 || p.tokens[1].text == "}" {
		return -1
	}
	for i, h := range slices.Backward(heads) {
		if h.indent == brace.indent && i < len(heads)-1 {
			return i
		} else if h.indent <= brace.indent {
			break
		}
	}
	return -1
}

// hasTightBlock reports a line such as "health {lameduck 5s}", whose braces are parts of words.
func (p *parser) hasTightBlock(d Directive) bool {
	open := slices.IndexFunc(d.Args, func(arg string) bool { return strings.HasPrefix(arg, "{") && !strings.Contains(arg, "}") })
	if open < 0 || d.Name == "log" { // A log format can hold any braces.
		return false
	}
	if last := d.Args[len(d.Args)-1]; !strings.HasSuffix(last, "}") || strings.Contains(last, "{") {
		return false
	}
	line, inner := Directive{Name: d.Name, Args: d.Args[:open]}, strings.Join(d.Args[open:], " ")
	p.report.Errorf(d.Pos, "%s: a block cannot stand on one line", d.Name).unfold(line.String(), inner[1:len(inner)-1])
	return true
}
