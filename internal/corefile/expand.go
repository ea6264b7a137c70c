package corefile

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coredns/caddy/caddyfile"
)

type token struct {
	Pos
	text       string
	startsLine bool
}

// expander yields a Corefile's tokens with variables filled in, snippets taken out, and imports put in their place.
type expander struct {
	source   Source
	report   *Report
	snippets map[string][]token
	open     []string // The imports that are being read, outermost first.
	tokens   []token
	depth    int // Of braces.
	size     int
}

var variable = regexp.MustCompile(`\{\$[^}]+\}|\{%[^}]+%\}`)

func (x *expander) lex(file, text string) (tokens []token) {
	lexer, lastLine := caddyfile.NewDispenser(file, strings.NewReader(text)), 0
	for lexer.Next() {
		t := token{Pos{file, lexer.Line()}, lexer.Val(), lexer.Line() > lastLine}
		lastLine = t.Line + strings.Count(t.text, "\n")
		tokens = append(tokens, t)
	}
	return tokens
}

func (x *expander) fill(t token) string {
	if !strings.Contains(t.text, "{$") && !strings.Contains(t.text, "{%") {
		return t.text
	}
	return variable.ReplaceAllStringFunc(t.text, func(reference string) string {
		name := strings.TrimSuffix(reference[2:len(reference)-1], "%")
		value := x.source.Getenv(name)
		if value == "" {
			x.report.Warnf(t.Pos, "the environment variable %s is not set, so %s stands for nothing", name, reference)
		}
		if !x.spend(t.Pos, len(value)) {
			return ""
		}
		return value
	})
}

// spend counts text towards MaxSize, which stops imports that multiply each other.
func (x *expander) spend(at Pos, size int) bool {
	if x.size <= MaxSize && x.size+size > MaxSize {
		x.report.Errorf(at, "with its imports the Corefile is larger than the limit of %d MiB", MaxSize>>20)
	}
	x.size += size
	return x.size <= MaxSize
}

func (x *expander) expand(tokens []token) {
	for len(tokens) > 0 && x.spend(tokens[0].Pos, len(tokens[0].text)+1) {
		t := tokens[0]
		t.text = x.fill(t)
		switch {
		case t.text == "import" && (t.startsLine || x.depth == 1 && x.tokens[len(x.tokens)-1].text == "{"):
			tokens = x.importLine(tokens)
			continue
		case x.depth == 0 && t.startsLine && strings.HasPrefix(t.text, "(") && strings.HasSuffix(t.text, ")"):
			tokens = x.define(t, tokens[1:])
			continue
		case t.text == "{":
			x.depth++
		case t.text == "}":
			x.depth = max(0, x.depth-1)
		}
		x.tokens, tokens = append(x.tokens, t), tokens[1:]
	}
}

// define takes a snippet's body off the front of tokens.
func (x *expander) define(head token, tokens []token) (rest []token) {
	name := head.text[1 : len(head.text)-1]
	if _, known := x.snippets[name]; known {
		x.report.Errorf(head.Pos, "the snippet %q is defined twice", name).Hint("rename or remove one")
	}
	if len(tokens) == 0 || tokens[0].text != "{" {
		x.report.Errorf(head.Pos, "the snippet %q has no block", name).Hint("put its lines in braces")
		return tokens
	}
	depth := 0
	for i, t := range tokens {
		if t.text == "{" {
			depth++
		} else if t.text == "}" {
			depth--
		}
		if depth == 0 {
			tokens[1].startsLine = true
			x.snippets[name] = tokens[1:i]
			return tokens[i+1:]
		}
	}
	x.report.Errorf(head.Pos, "the block of the snippet %q is never closed", name).Hint(`add a "}"`)
	return nil
}

// importLine takes an import off the front of tokens, and expands what it names.
func (x *expander) importLine(tokens []token) (rest []token) {
	at, end := tokens[0].Pos, 1
	for end < len(tokens) && !tokens[end].startsLine {
		end++
	}
	name := ""
	if end == 2 {
		name = x.fill(tokens[1])
	}
	if name == "" {
		x.report.Errorf(at, "import takes one snippet, file or pattern").Hint("give each its own line")
	} else if body, ok := x.snippets[name]; ok {
		x.enter(at, "("+name+")", body)
	} else {
		x.importFiles(at, name)
	}
	return tokens[end:]
}

func (x *expander) importFiles(at Pos, pattern string) {
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(filepath.Dir(at.File), pattern)
	}
	paths := []string{pattern}
	if strings.ContainsAny(pattern, "*?[") {
		var err error
		if paths, err = x.source.Glob(pattern); err != nil {
			x.report.Errorf(at, "import %s: %v", pattern, err)
		}
	}
	for _, path := range paths {
		// Each file counts for more than its text, so that empty ones cannot be opened without end.
		if !x.spend(at, 256) {
			return
		}
		text, err := x.source.Read(path, MaxSize)
		if errors.Is(err, fs.ErrNotExist) {
			x.report.Errorf(at, "import: there is no snippet or file %s", path).
				Hint("define a snippet before its first use, or write a pattern such as *.conf if the file is optional")
		} else if err != nil {
			x.report.Errorf(at, "import: %v", err)
		} else if x.spend(at, len(text)/8) { // Comments leave no tokens, but take time to read.
			x.enter(at, path, x.lex(path, text))
		}
	}
}

func (x *expander) enter(at Pos, name string, tokens []token) {
	if i := slices.Index(x.open, name); i >= 0 {
		x.report.Errorf(at, "import cycle: %s -> %s", strings.Join(x.open[i:], " -> "), name).Hint("remove this import")
		return
	}
	if len(x.open) > MaxImportDepth {
		x.report.Errorf(at, "imports are nested deeper than the limit of %d", MaxImportDepth)
		return
	}
	x.open = append(x.open, name)
	x.expand(tokens)
	x.open = x.open[:len(x.open)-1]
}
