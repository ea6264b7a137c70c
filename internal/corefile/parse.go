package corefile

import (
	"path/filepath"
	"strings"
)

// Parse returns the server blocks of a Corefile's text. After an error in the report they are only a best guess,
// good for finding more errors.
func Parse(path, text string, source Source, report *Report) []Block {
	x := expander{source: source, report: report, snippets: map[string][]token{}}
	x.enter(Pos{File: path}, filepath.Clean(path), x.lex(path, text))
	if x.size > MaxSize {
		return nil
	}
	p := parser{tokens: x.tokens, report: report}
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
	report *Report
}

func (p *parser) take() token {
	t := p.tokens[0]
	p.tokens = p.tokens[1:]
	return t
}

func (p *parser) at(text string) bool { return len(p.tokens) > 0 && p.tokens[0].text == text }

func (p *parser) onSameLine() bool { return len(p.tokens) > 0 && !p.tokens[0].startsLine }

func (p *parser) block() (block Block, ok bool) {
	if block.Pos = p.tokens[0].Pos; p.at("}") {
		p.report.Errorf(p.take().Pos, `this "}" closes nothing`).Hint(`remove it, or look above for a missing "{"`)
		return block, false
	}
	for more := true; more && len(p.tokens) > 0 && !p.at("{"); {
		p.splitGluedBrace()
		key, comma := strings.CutSuffix(p.take().text, ",")
		if key != "" {
			block.Keys = append(block.Keys, key)
		}
		if more = comma || p.onSameLine(); comma && (len(p.tokens) == 0 || p.at("{")) {
			p.report.Errorf(block.Pos, "no zone follows the comma after %q", key).Hint("remove the comma")
		}
	}
	// Without braces, the block is the rest of the file.
	braced := p.at("{")
	if braced {
		p.take()
	}
	var closed bool
	if block.Directives, closed = p.directives(1); braced && !closed {
		p.report.Errorf(block.Pos, "the server block is never closed").Hint(`add a "}"`)
	} else if !braced && closed {
		p.report.Errorf(block.Pos, `the server block is closed, but has no "{"`).Hint(`end this line with " {"`)
	}
	if len(block.Keys) == 0 {
		p.report.Errorf(block.Pos, "the server block names no zone").Hint(`write one before the "{", such as ".:53"`)
	}
	return block, len(block.Keys) > 0
}

// splitGluedBrace reports "word{" at the end of a line, and goes on as if there were a space.
func (p *parser) splitGluedBrace() {
	t := p.tokens[0]
	word, glued := strings.CutSuffix(t.text, "{")
	if !glued || word == "" || strings.ContainsAny(word, " {") || len(p.tokens) > 1 && !p.tokens[1].startsLine {
		return
	}
	p.report.Errorf(t.Pos, `%q has no space before its "{"`, t.text).Hint("write %q", word+" {")
	if p.tokens[0].text = word; !p.report.Full() {
		p.tokens = append([]token{p.tokens[0], {Pos: t.Pos, text: "{"}}, p.tokens[1:]...)
	}
}

func (p *parser) directives(depth int) (list []Directive, closed bool) {
	for len(p.tokens) > 0 {
		if p.at("}") {
			if !p.take().startsLine && len(list) > 0 {
				list[len(list)-1].Inline = true
			}
			return list, true
		}
		if p.at("{") && len(list) > 0 && !list[len(list)-1].HasBlock {
			last := &list[len(list)-1]
			p.report.Errorf(p.tokens[0].Pos, `this "{" stands on a line of its own`).Hint("move it to the end of the %q line", last.Name)
			p.nested(last, depth)
			continue
		}
		p.splitGluedBrace()
		first := p.take()
		d := Directive{Pos: first.Pos, Name: first.text}
		for p.onSameLine() && !p.at("{") && !p.at("}") {
			p.splitGluedBrace()
			d.Args = append(d.Args, p.take().text)
		}
		if p.onSameLine() && p.at("{") {
			p.nested(&d, depth)
		}
		list = append(list, d)
	}
	return list, false
}

func (p *parser) nested(d *Directive, depth int) {
	if p.take(); depth >= MaxNesting {
		p.report.Errorf(d.Pos, "blocks are nested deeper than the limit of %d", MaxNesting).Hint(`look above for a missing "}"`)
		p.tokens = nil
		return
	}
	d.HasBlock = true
	d.Block, _ = p.directives(depth + 1) // The server block reports a missing brace.
}
