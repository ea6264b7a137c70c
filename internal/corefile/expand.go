package corefile

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// expander yields a Corefile's tokens with variables filled in, snippets taken out, and imports put in their place.
type expander struct {
	source   Source
	report   *Report
	snippets map[string][]token
	globs    map[string][]string
	open     []string // The imports that are being read, outermost first.
	tokens   []token
	depth    int // Of braces.
	size     int
	words    int
	// stopped is set by an error after which the tokens are of no use.
	stopped bool
}

var variable = regexp.MustCompile(`\{\$[^}]+\}|\{%[^}]+%\}`)

func (x *expander) fill(t token) string {
	if !strings.Contains(t.text, "{$") && !strings.Contains(t.text, "{%") {
		return t.text
	}
	return variable.ReplaceAllStringFunc(t.text, func(reference string) string {
		name := strings.TrimSuffix(reference[2:len(reference)-1], "%")
		value := x.source.Getenv(name)
		if value == "" {
			x.report.Warnf(t.Pos, "the environment variable %s is not set, so %s stands for nothing", name, reference).Variable = name
		}
		if !x.spend(t.Pos, len(value), 0) {
			return ""
		}
		return value
	})
}

// spend counts towards MaxSize and MaxWords, which stop imports that multiply each other.
func (x *expander) spend(at Pos, size, words int) bool {
	x.size, x.words = x.size+size, x.words+words
	switch {
	case x.stopped:
	case x.size > MaxSize:
		x.stopped = true
		x.report.Errorf(at, "with its imports the Corefile is larger than the limit of %d MiB", MaxSize>>20).Hint(tooLarge)
	case x.words > MaxWords:
		x.stopped = true
		x.report.Errorf(at, "with its imports the Corefile has more than the limit of %d words", MaxWords).Hint(tooLarge)
	}
	return !x.stopped
}

const (
	tooLarge = "move long lists of names to a hosts or zone file, and look for imports that multiply each other"
	// openCost is what a file counts for besides its text, so that empty ones cannot be opened without end.
	openCost = 256
)

func (x *expander) expand(tokens []token) {
	x.tokens = slices.Grow(x.tokens, min(len(tokens), MaxWords))
	for len(tokens) > 0 && x.spend(tokens[0].Pos, len(tokens[0].text)+1, 1) {
		t := tokens[0]
		t.text = x.fill(t)
		switch {
		case t.text == "import" && (t.startsLine || x.depth == 1 && x.tokens[len(x.tokens)-1].text == "{"):
			tokens = x.importLine(tokens)
			continue
		case x.depth == 0 && t.startsLine && strings.HasPrefix(t.text, "(") && strings.HasSuffix(t.text, ")"):
			tokens = x.define(t, tokens[1:])
			continue
		}
		x.depth = max(0, x.depth+t.nesting())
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
		if depth += t.nesting(); depth == 0 {
			x.spend(head.Pos, 0, i)
			tokens[1].startsLine = true
			x.snippets[name] = tokens[1:i]
			return tokens[i+1:]
		}
	}
	x.report.Errorf(head.Pos, "the block of the snippet %q is never closed", name).Hint(`add a "}"`)
	x.stopped = true
	return nil
}

// importLine takes an import off the front of tokens, and expands what it names.
func (x *expander) importLine(tokens []token) (rest []token) {
	at, end := tokens[0].Pos, 1
	for end < len(tokens) && !tokens[end].startsLine {
		end++
	}
	name := ""
	if x.spend(at, len(tokens[end-1].text), end-1) && end == 2 {
		name = x.fill(tokens[1])
	}
	if x.stopped {
		return nil
	} else if name == "" {
		x.report.Errorf(at, "import takes one snippet, file or pattern").Hint("write one on each import line, and nothing after it")
	} else if body, ok := x.snippets[name]; ok {
		x.enter(at, "("+name+")", body)
	} else {
		x.importFiles(at, name)
	}
	return tokens[end:]
}

func (x *expander) importFiles(at Pos, name string) {
	folder := filepath.Dir(at.File)
	if filepath.IsAbs(name) {
		folder = ""
	}
	paths := []string{filepath.Join(folder, name)}
	// Only the name can be a pattern, although the folder may have such characters too.
	if strings.ContainsAny(name, "*?[") {
		paths = x.glob(at, filepath.Join(Literal(folder), name))
	}
	for _, path := range paths {
		if !x.spend(at, openCost, 0) {
			return
		}
		text, err := x.source.Read(path, MaxSize)
		if errors.Is(err, fs.ErrNotExist) {
			x.reportMissing(at, name, path)
		} else if err != nil {
			x.report.Errorf(at, "import: %v", err)
		} else if x.spend(at, len(text)/8, 0) { // Comments leave no tokens, but take time to read.
			x.enterFile(at, path, path, text)
		}
	}
}

func (x *expander) glob(at Pos, pattern string) []string {
	paths, known := x.globs[pattern]
	if !known && len(x.globs) == MaxPatterns {
		x.report.Errorf(at, "imports have more than the limit of %d different patterns", MaxPatterns).Hint("name the files")
		x.stopped = true
	} else if !known {
		var err error
		if paths, err = x.source.Glob(pattern); err != nil {
			x.report.Errorf(at, "import %s: %v", pattern, err)
		}
		x.globs[pattern] = paths
	}
	return paths
}

func (x *expander) reportMissing(at Pos, name, path string) {
	problem := x.report.Errorf(at, "import: there is no snippet %q, and no file %s", name, path).
		Hint("define a snippet before its first use, or write a pattern such as *.conf if the file is optional")
	if len(x.snippets) > 100 { // A search of so many for each faulty import would take long.
		return
	}
	if nearest := Nearest(name, slices.Sorted(maps.Keys(x.snippets))); nearest != "" {
		problem.Hint("did you mean %q?", nearest)
	}
}

// enterFile expands a file's text. The name is the one spelling of its path.
func (x *expander) enterFile(at Pos, path, name, text string) {
	if tokens, ok := lex(path, text, x.report); ok {
		x.enter(at, name, tokens)
	} else {
		x.stopped = true
	}
}

func (x *expander) enter(at Pos, name string, tokens []token) {
	if i := slices.Index(x.open, name); i >= 0 {
		x.report.Errorf(at, "import cycle: %s -> %s", strings.Join(x.open[i:], " -> "), name).Hint("remove this import, or narrow its pattern")
		x.stopped = true
		return
	}
	if len(x.open) > MaxImportDepth {
		x.report.Errorf(at, "imports are nested deeper than the limit of %d", MaxImportDepth).Hint("import the inner files directly")
		x.stopped = true
		return
	}
	x.open = append(x.open, name)
	x.expand(tokens)
	x.open = x.open[:len(x.open)-1]
}
