package corefile

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// files is a Source in memory. Its variables are the entries whose names start with $.
type files map[string]string

func (f files) Read(path string, _ int) (string, error) {
	if text, ok := f[path]; ok {
		return text, nil
	}
	return "", fs.ErrNotExist
}

func (f files) Glob(pattern string) (paths []string, err error) {
	_, err = filepath.Match(pattern, "")
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if matches, _ := filepath.Match(pattern, path); matches {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func (f files) Getenv(name string) string { return f["$"+name] }

// outline shows blocks on one line, as in "a,b{errors; cache|30{prefetch|2}}".
func outline(blocks []Block) string {
	var out []string
	for _, b := range blocks {
		out = append(out, strings.Join(b.Keys, ",")+outlineLines(b.Directives))
	}
	return strings.Join(out, " ")
}

func outlineLines(directives []Directive) string {
	var out []string
	for _, d := range directives {
		line := strings.Join(append([]string{d.Name}, d.Args...), "|")
		if d.HasBlock {
			line += outlineLines(d.Block)
		}
		out = append(out, line)
	}
	return "{" + strings.Join(out, "; ") + "}"
}

func problems(report *Report) string {
	var lines []string
	for _, p := range report.Problems() {
		if p.Warning {
			lines = append(lines, "warning: "+p.String())
		} else {
			lines = append(lines, p.String())
		}
	}
	return strings.Join(lines, "\n")
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		name, text string
		files      files
		want, says string
	}{
		{name: "empty"},
		{name: "only a comment", text: "# {"},
		{name: "options", text: ". {\n errors\n cache 30 {\n prefetch 2\n }\n log {\n }\n}", want: ".{errors; cache|30{prefetch|2}; log{}}"},
		{name: "keys with and without commas", text: "a b,\nc, d {\n}", want: "a,b,c,d{}"},
		{name: "a server block's brace on the next line", text: ".\n{\nerrors\n}", want: ".{errors}"},
		{name: "no braces", text: ".:53\nerrors\nlog", want: ".:53{errors; log}"},
		{name: "a server block after a brace", text: "a {\n} b {\n}", want: "a{} b{}"},
		{name: "comments", text: ". { # x\nlog a#b\n} # }", want: ".{log|a}"},
		{name: "quotes", text: ". {\nlog \"a #b \\\"c\\\" \\d\" \"\" \"e\nf\" g\n}", want: ".{log|a #b \"c\" \\d||e\nf|g}"},
		{name: "a last word like the lexer's end mark", text: ".\nend", want: ".{end}"},
		{name: "placeholders", text: ". {\nlog {a b}\nrewrite {1}.a {2}\n}", want: ".{log|{a|b}; rewrite|{1}.a|{2}}"},
		{
			name: "variables", text: "{$A}:{%B%} {\nlog x{$C}\n}", files: files{"$A": "a", "$B": "53", "$C": "y z"},
			want: "a:53{log|xy z}",
		},
		{
			name: "an unset variable", text: ". {\nlog {$A}\n}", want: ".{log|}",
			says: "warning: F:2: the environment variable A is not set, so {$A} stands for nothing",
		},
		{name: "snippets", text: "(a) { errors }\n(b) {\nimport a\nlog\n}\n(c) {\n}\n. { import b\nimport c\n}", want: ".{errors; log}"},
		{name: "a snippet of options", text: "(a) {\nforce_tcp\n}\n. {\nforward {\nimport a\n}\n}", want: ".{forward{force_tcp}}"},
		{name: "a snippet of server blocks", text: "(a) {\nb {\n}\n}\nimport a", want: "b{}"},
		{name: "import as an argument", text: ". {\nlog import\n}", want: ".{log|import}"},
		{
			name: "files relative to the one that imports them", text: ". {\nimport d/*.conf\nimport none/*\n}",
			files: files{"d/b.conf": "import inner", "d/a.conf": "errors", "d/inner": "log"}, want: ".{errors; log}",
		},

		{
			name: "a closing brace too many at the end", text: ". {\n}\n}", want: ".{}",
			says: `warning: F:3: this "}" closes nothing; remove it, or look above for a missing "{"`,
		},
		{
			name: "the last brace is missing after another", text: ". {\n  log {\n    class all\n}", want: ".{log{class|all}}",
			says: `warning: F:1: the server block is never closed; add a "}" at the end`,
		},
		{
			name: "a server block without its opening brace", text: ".\nerrors\n}", want: ".{errors}",
			says: `warning: F:1: this line starts a server block that has a "}" but no "{"; end the line with " {", or look above for a "}" too many`,
		},
		{
			name: "no zone", text: "{\nerrors\n}\n. {\n}", want: ".{}",
			says: `warning: F:1: the server block names no zone, so it is left out; write one before the "{", such as ".:53"`,
		},

		{
			name: "a closing brace too many between blocks", text: "a {\n}\n}\nb {\n}", want: "a{} b{}",
			says: `F:3: this "}" closes nothing; remove it, or look above for a missing "{"`,
		},
		{
			name: "an inner block is not closed", text: ". {\n  health {\n    lameduck 5s\n  ready\n}\nb {\n  log\n}",
			want: ".{health{lameduck|5s}; ready} b{log}", says: `F:2: the block of "health" is never closed; add a "}" above F:4`,
		},
		{
			name: "the last inner block is not closed", text: ". {\n\thealth {\n\t\tlameduck 5s\n}\nb {\n}",
			want: ".{health{lameduck|5s}} b{}", says: `F:2: the block of "health" is never closed; add a "}" above F:4`,
		},
		{
			name: "a server block is not closed before the next", text: "a {\n  log\nb {\n  log\n}",
			want: "a{log} b{log}", says: `F:1: the block of "a" is never closed; add a "}" above F:3`,
		},
		{
			name: "not closed, and no indentation to go by", text: ". {\nlog\nb.org {\nlog\n}",
			says: `F:1: the server block is never closed; add a "}" at its end, or at the end of a block inside it`,
		},
		{
			name: "cut short", text: ". {\n  log",
			says: `F:1: the server block is never closed; add a "}" at its end, or at the end of a block inside it`,
		},
		{
			name: "an inner block is not opened", text: ". {\n  health\n    lameduck 5s\n  }\n  ready\n}",
			want: ".{health{lameduck|5s}; ready}", says: `F:2: the block of "health" has no "{"; end this line with " {"`,
		},
		{
			name: "glued braces", text: ".:53{\nhealth{\n}\n}", want: ".:53{health{}}",
			says: `F:1: ".:53{" has no space before its "{"; write ".:53 {"` + "\n" + `F:2: "health{" has no space before its "{"; write "health {"`,
		},
		{
			name: "a directive's brace on the next line", text: ". {\nlog\n{\nclass all\n}\n}", want: ".{log{class|all}}",
			says: `F:3: this "{" stands on a line of its own; move it to the end of the "log" line`,
		},
		{name: "a block of nothing", text: ". {\n{\na\n}\n}", want: ".{}", says: `F:2: this "{" follows no directive; remove it, and its "}"`},
		{
			name: "a server block on one line", text: ". { log }", want: ".{log}",
			says: `F:1: the "}" that closes a server block cannot share its line with "log"; give it a line of its own`,
		},
		{
			name: "a block on one line without spaces", text: ". {\ncache 30 {prefetch 2}\n}", want: ".{}",
			says: `F:2: cache: a block cannot stand on one line; write "cache 30 {", "prefetch 2" and "}" on three lines`,
		},
		{
			name: "a directive after a brace", text: ". {\nlog {\n} errors\n}", want: ".{log{}; errors}",
			says: `F:3: "errors" follows a "}" on the same line; start a new line`,
		},
		{name: "a comma too many", text: "a, {\n}", want: "a{}", says: `F:1: no zone follows the comma after "a"; remove the comma`},
		{
			name: "an open quote", text: ". {\nlog \"a\nb\"\nlog \"c\n}",
			says: `F:4: a quote is never closed; add the closing ", and write \" for one inside quotes`,
		},
		{
			name: "an open quote before other quotes", text: ". {\nlog \"a\"\nlog \"b\nlog \"c d\"\n}",
			says: `F:3: a quote is never closed; add the closing ", and write \" for one inside quotes`,
		},
		{name: "a snippet twice", text: "(a) {\n}\n(a) {\n}", says: `F:3: the snippet "a" is defined twice; rename or remove one`},
		{name: "a snippet without a block", text: "(a)", says: `F:1: the snippet "a" has no block; put its lines in braces`},
		{name: "a snippet that is not closed", text: "(a) {\nlog", says: `F:1: the block of the snippet "a" is never closed; add a "}"`},
		{
			name: "a slip for a snippet", text: "(common) {\n}\nimport comon",
			says: `F:3: import: there is no snippet "comon", and no file comon; did you mean "common"?`,
		},
		{
			name: "two imports on a line", text: "import a b",
			says: "F:1: import takes one snippet, file or pattern; write one on each import line, and nothing after it",
		},
		{name: "a wrong pattern", text: "import [", says: "F:1: import [: syntax error in pattern"},
		{
			name: "a cycle of files", text: "import a", files: files{"a": "import b", "b": "\nimport a"},
			says: "b:2: import cycle: a -> b -> a; remove this import, or narrow its pattern",
		},
		{
			name: "a cycle of snippets", text: "(a) {\nimport a\n}\nimport a",
			says: "F:2: import cycle: (a) -> (a); remove this import, or narrow its pattern",
		},
		{
			name: "a fault in a snippet is told once", text: "(a) {\nlog {$A}\n}\na {\nimport a\n}\nb {\nimport a\n}", want: "a{log|} b{log|}",
			says: "warning: F:2: the environment variable A is not set, so {$A} stands for nothing",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			report := new(Report)
			if got := outline(Parse("F", c.text, c.files, report)); got != c.want {
				t.Errorf("read %q, want %q", got, c.want)
			}
			if got := problems(report); got != c.says {
				t.Errorf("said:\n%s\nwant:\n%s", got, c.says)
			}
		})
	}
}

func TestAFolderIsNoPattern(t *testing.T) {
	report := new(Report)
	if blocks := Parse("a[1]/Corefile", "import *.conf", files{"a[1]/x.conf": "x {\n}", "a1/y.conf": "y {\n}"}, report); len(blocks) != 1 || blocks[0].Keys[0] != "x" {
		t.Errorf("got %s%s", outline(blocks), problems(report))
	}
}

func TestPositionsFollowImports(t *testing.T) {
	blocks := Parse("F", "(s) {\n\nlog\n}\n. {\nimport s\nimport f\nready\n}", files{"f": "#\nerrors"}, new(Report))
	var got []string
	for _, d := range blocks[0].Directives {
		got = append(got, d.Pos.String())
	}
	if want := []string{"F:3", "f:2", "F:8"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// bomb returns snippets that each import the one before ten times, so that the first is read 10^12 times.
func bomb(first string) string {
	text := "(s0) {\n" + first + "\n}\n"
	for i := range 12 {
		text += fmt.Sprintf("(s%d) {\n%s}\n", i+1, strings.Repeat(fmt.Sprintf("import s%d\n", i), 10))
	}
	return text + ". {\nimport s12\n}"
}

func chain(depth int) files {
	f := files{}
	for i := 1; i < depth; i++ {
		f[fmt.Sprint(i)] = fmt.Sprint("import ", i+1)
	}
	f[fmt.Sprint(depth)] = ". {\n}"
	return f
}

func TestLimits(t *testing.T) {
	const size, words = "larger than the limit of 16 MiB", "more than the limit of 1000000 words"
	nested := func(depth int) string { return strings.Repeat("a {\n", depth) + strings.Repeat("}\n", depth) }
	for _, c := range []struct {
		name, text string
		files      files
		says       string
	}{
		{"imports as deep as allowed", "import 1", chain(MaxImportDepth), ""},
		{"imports too deep", "import 1", chain(MaxImportDepth + 1), "imports are nested deeper than the limit of 32"},
		{"blocks as deep as allowed", nested(MaxNesting), nil, ""},
		{"blocks too deep", nested(100_000), nil, "blocks are nested deeper than the limit of 8"},
		{"a bomb of lines", bomb("log"), nil, words},
		{"a bomb of nothing", bomb(""), nil, words},
		{"a bomb of long words", bomb(strings.Repeat("x", 1000)), nil, size},
		{"a bomb of empty files", bomb("import empty"), files{"empty": ""}, size},
		{"a bomb of patterns", bomb("import *.none"), nil, words},
		{"too many patterns", numbered("import *.%d\n", MaxPatterns+1), nil, "more than the limit of 1000 different patterns"},
		{"a bomb of variables", bomb("log {$A}"), files{"$A": strings.Repeat("x", 1<<20)}, size},
	} {
		t.Run(c.name, func(t *testing.T) {
			report := new(Report)
			Parse("F", c.text, c.files, report)
			if got := problems(report); !strings.Contains(got, c.says) || strings.Contains(got, "\n") || (got == "") != (c.says == "") {
				t.Errorf("said %q, want only %q", got, c.says)
			}
		})
	}
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// large returns Corefiles of n parts each, by their shape.
func large(n int) map[string]string {
	repeat := func(format string) string { return numbered(format, n) }
	return map[string]string{
		"server blocks": repeat("z%d.example {\n  errors\n}\n"),
		"hosts lines":   ". {\nhosts {\n" + repeat("192.0.2.1 h%d.example\n") + "}\n}",
		"one long line": repeat("z%d.example ") + "{\n}",
		"snippets":      repeat("(s%d) {\nlog\n}\n") + ". {\n" + repeat("import s%d\n") + "}",
		"glued braces":  repeat("z%d.example{\n}\n"),
		"open blocks":   repeat("z%d.example {\n  log\n"),
		"stray braces":  ". {\n" + repeat("  cache %d\n    prefetch 2\n  }\n") + "  log\n}",
	}
}

func TestMemoryGrowsWithSize(t *testing.T) {
	allocated := func(text string) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Parse("F", text, files{}, new(Report))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	small := large(2000)
	for shape, text := range large(20_000) {
		if once, tenfold := allocated(small[shape]), allocated(text); tenfold > 20*once {
			t.Errorf("%s: ten times the text took %d bytes, against %d", shape, tenfold, once)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		for shape, text := range large(n) {
			b.Run(fmt.Sprint(shape, "/", n), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Parse("F", text, files{}, new(Report))
				}
			})
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range large(2) {
		f.Add(seed, "log")
	}
	f.Add("(a) { log \"x\\\" y\" }\na, b {$A} { import a\nimport f\n}", "cache {\n  prefetch 2 }\nimport *")
	f.Fuzz(func(t *testing.T, text, imported string) {
		report := new(Report)
		blocks := Parse("F", text, files{"f": imported, "$A": "{"}, report)
		lines := map[string]int{"F": strings.Count(text, "\n") + 1, "f": strings.Count(imported, "\n") + 1}
		for _, p := range report.Problems() {
			if p.Line < 1 || p.Line > lines[p.File] {
				t.Errorf("no such line: %s", p)
			}
		}
		for _, block := range blocks {
			if len(block.Keys) == 0 {
				t.Errorf("the block at %s has no key", block.Pos)
			}
		}
	})
}
