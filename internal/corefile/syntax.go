// Package corefile turns a Corefile's text into a tree of server blocks, and helps directives read their part of it.
package corefile

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/keeldns/keeldns/internal/textfile"
)

// Limits on a Corefile. A ConfigMap holds 1 MiB at most.
const (
	// MaxSize bounds each file, and also all the text once imports and variables are filled in.
	MaxSize = 16 << 20
	// MaxWords bounds the words once imports are filled in, since each takes far more memory than its text.
	MaxWords = 1_000_000
	// MaxImportDepth bounds imports within imports.
	MaxImportDepth = 32
	// MaxPatterns bounds the different patterns in imports, each of which is matched against a whole folder.
	MaxPatterns = 1000
	// MaxNesting bounds braces within braces.
	MaxNesting = 8
)

// Block is a server block.
type Block struct {
	Pos
	Keys       []string
	Directives []Directive
}

// Directive is a line of a server block, or of another directive's block.
type Directive struct {
	Pos
	Name string
	Args []string
	// HasBlock tells empty braces from none.
	HasBlock bool
	Block    []Directive
	// Inline says that the closing brace of the surrounding block stands on this line.
	Inline bool
}

// String is the directive's own line, without its block.
func (d Directive) String() string {
	return strings.Join(append([]string{d.Name}, d.Args...), " ")
}

// LooksLikeServerBlock reports whether the line opens a block and starts with a zone, which no directive's name is like.
func (d Directive) LooksLikeServerBlock() bool {
	return d.HasBlock && strings.ContainsAny(d.Name, ".:")
}

// Source is where a Corefile, and the files and variables that it names, come from.
type Source interface {
	// Read returns a file's text, as textfile.Read does.
	Read(path string, limit int) (string, error)
	Glob(pattern string) ([]string, error)
	Getenv(name string) string
}

// Literal returns the pattern for Glob that matches just the given path.
func Literal(path string) string {
	for _, special := range []string{`\`, "*", "?", "["} {
		path = strings.ReplaceAll(path, special, `\`+special)
	}
	return path
}

// System is the Source that reads this machine's files and environment.
type System struct{}

// Read implements Source.
func (System) Read(path string, limit int) (string, error) { return textfile.Read(path, limit) }

// Glob implements Source.
func (System) Glob(pattern string) ([]string, error) { return filepath.Glob(pattern) }

// Getenv implements Source.
func (System) Getenv(name string) string { return os.Getenv(name) }

// Text is a Source that has one file of its own, such as a Corefile from standard input, and otherwise is System.
type Text struct {
	System
	Path, Content string
}

// Read implements Source.
func (t Text) Read(path string, limit int) (string, error) {
	if path == t.Path {
		return t.Content, nil
	}
	return t.System.Read(path, limit)
}
