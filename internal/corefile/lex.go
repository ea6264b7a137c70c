package corefile

import (
	"slices"
	"strings"

	"github.com/coredns/caddy/caddyfile"
)

type token struct {
	Pos
	text       string
	startsLine bool
	// indent is that of the token's line. It means nothing, but helps to find where a brace is missing.
	indent int32
}

// lex splits a file into words with CoreDNS's own lexer. It fails on a quote that is never closed, after which nothing
// is what it seems.
func lex(file, text string, report *Report) (tokens []token, ok bool) {
	// The lexer does not tell of an open quote, but one would swallow this last word.
	const end = "end"
	var (
		lexer            = caddyfile.NewDispenser(file, strings.NewReader(text+"\n"+end))
		rest, restLine   = text, 1
		lastLine, indent = 0, int32(0)
	)
	count := 0
	for ahead := lexer; ahead.Next(); {
		count++
	}
	tokens = make([]token, 0, count)
	for lexer.Next() {
		t := token{Pos: Pos{file, lexer.Line()}, text: lexer.Val(), startsLine: lexer.Line() > lastLine}
		if t.startsLine {
			for ; restLine < t.Line; restLine++ {
				_, rest, _ = strings.Cut(rest, "\n")
			}
			indent = indentOf(rest)
		}
		t.indent, lastLine = indent, t.Line+strings.Count(t.text, "\n")
		tokens = append(tokens, t)
	}
	last := len(tokens) - 1
	open := openQuote(tokens)
	if open < 0 && tokens[last].text == end {
		return splitGluedBraces(tokens[:last], report), true
	}
	if open < 0 {
		open = last
	}
	report.Errorf(tokens[open].Pos, "a quote is never closed").Hint(`add the closing ", and write \" for one inside quotes`)
	return nil, false
}

// openQuote returns the token whose quote was closed only by the opening quote of a later line, or -1. That shows in
// the later line's own closing quote, which is left over.
func openQuote(tokens []token) int {
	open := -1
	for i, t := range tokens {
		if t.startsLine {
			open = -1
		}
		if open >= 0 && strings.HasSuffix(t.text, `"`) {
			return open
		}
		if strings.Contains(t.text, "\n") && strings.TrimRight(t.text, " \t") != t.text {
			open = i
		}
	}
	return -1
}

func indentOf(line string) int32 {
	space := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	return int32(len(space) + 3*strings.Count(space, "\t"))
}

// splitGluedBraces reports "word{" at the end of a line, and goes on as if there were a space.
func splitGluedBraces(tokens []token, report *Report) []token {
	if !slices.ContainsFunc(tokens, func(t token) bool { return len(t.text) > 1 && strings.HasSuffix(t.text, "{") }) {
		return tokens
	}
	split := make([]token, 0, len(tokens))
	for i, t := range tokens {
		word, glued := strings.CutSuffix(t.text, "{")
		if glued && word != "" && !strings.ContainsAny(word, " {") && (i+1 == len(tokens) || tokens[i+1].startsLine) {
			report.Errorf(t.Pos, `%q has no space before its "{"`, t.text).Hint("write %q", word+" {")
			t.text = word
			split = append(split, t)
			t.text, t.startsLine = "{", false
		}
		split = append(split, t)
	}
	return split
}
