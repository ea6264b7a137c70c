package manifest

import (
	"cmp"
	"iter"
	"reflect"
	"strings"

	"github.com/keeldns/keeldns/internal/cluster"
)

// wanted has the keys that are read of a mapping, or of each mapping in a list. Nil stands for a value that is read whole.
type wanted map[string]wanted

// wantedFor gives the keys of an object that a Store with this Scope has a use for.
func wantedFor(scope cluster.Scope) wanted {
	keys := keysOf(reflect.TypeFor[Manifest]())
	keys["kind"], keys["apiVersion"], keys[itemsKey] = nil, nil, keys
	if !scope.Zones {
		delete(keys["endpoints"], "zone")
	}
	if !scope.PodNames {
		delete(keys["endpoints"], "targetRef")
	}
	return keys
}

func keysOf(t reflect.Type) wanted {
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	keys := wanted{}
	for field := range t.Fields() {
		keys[cmp.Or(field.Tag.Get("yaml"), strings.ToLower(field.Name))] = keysOf(field.Type)
	}
	return keys
}

const itemsKey = "items"

// trim drops the entries that are not wanted from YAML in block style, and cuts the rest between documents and between
// a list's items, into pieces of about the given size. With each it says whether that goes on with the last one's list.
//
// It goes by indentation alone, and interprets no value: what does not start with a plain key is left as it is.
func trim(text string, keys wanted, size int) iter.Seq2[string, bool] {
	return func(yield func(piece string, continues bool) bool) {
		// The library breaks lines at these too, and kubectl writes them so.
		if strings.Contains(text, "\u2028") || strings.Contains(text, "\u2029") || strings.Contains(text, "\u0085") {
			yield(text, false)
			return
		}
		var (
			out       []byte
			continues bool
			t         = newTrimmer(keys)
		)
		for line := range strings.Lines(text) {
			kept, starts := t.take(line)
			if starts != nothing && len(out) >= size {
				if !yield(string(out), continues) {
					return
				}
				if out, continues = out[:0], starts == item; continues {
					out = append(out, itemsKey+":\n"...)
				}
			}
			if out = append(out, kept...); kept != "" && len(kept) < len(line) {
				out = append(out, '\n')
			}
		}
		yield(string(out), continues)
	}
}

// start is what a line begins, if the text can be cut before it.
type start int

const (
	nothing start = iota
	nextDocument
	item
)

// trimmer follows a text line by line.
type trimmer struct {
	// open are the keys that the line lies below, after one that stands for the document.
	open []openKey
	// first says that the next key is the first of its mapping.
	first bool
	// While whole is set, the lines below the innermost key are not looked into, but all kept or all dropped.
	whole, dropping bool
}

type openKey struct {
	column int
	name   string
	below  wanted
}

func newTrimmer(keys wanted) *trimmer {
	return &trimmer{open: []openKey{{column: -1, below: keys}}, first: true}
}

// take returns as much of a line as is kept.
func (t *trimmer) take(line string) (kept string, starts start) {
	if rest, marked := strings.CutPrefix(line, "---"); marked && (rest == "" || rest[0] <= ' ') {
		t.open, t.first, t.whole, t.dropping = t.open[:1], true, !isBlank(strings.TrimLeft(rest, " ")), false
		return line, nextDocument
	}
	rest := strings.TrimLeft(line, " ")
	indent, innermost := len(line)-len(rest), t.open[len(t.open)-1].column
	// A list may be indented no further than its key.
	if isBlank(rest) || t.whole && (indent > innermost || indent == innermost && hasDash(rest)) {
		if t.dropping {
			return "", nothing
		}
		return line, nothing
	}
	dashed := hasDash(rest)
	for hasDash(rest) {
		rest = strings.TrimLeft(rest[1:], " ")
	}
	column := len(line) - len(rest)
	for t.open[len(t.open)-1].column >= column {
		t.open = t.open[:len(t.open)-1]
	}
	if dashed && len(t.open) == 2 && t.open[1].name == itemsKey && t.open[1].column == 0 {
		starts = item
	}
	t.first, t.whole, t.dropping = t.first || dashed, false, false
	if isBlank(rest) {
		return line, starts
	}
	return line[:t.enter(rest, column)], starts
}

// enter takes a line from its key on, and returns how much of the line is kept.
func (t *trimmer) enter(rest string, column int) (length int) {
	name, value, plain := cutKey(rest)
	if !plain {
		t.first, t.whole = false, true
		return column + len(rest)
	}
	below, isWanted := t.open[len(t.open)-1].below[name]
	first := t.first
	t.open = append(t.open, openKey{column, name, below})
	t.whole, t.dropping = below == nil || !isBlank(value), !isWanted
	switch t.first = !t.whole; {
	case isWanted:
		return column + len(rest)
	case first: // The bare key stays, or its mapping might be gone.
		return column + len(name) + 1
	}
	return 0
}

// cutKey finds a key of letters and digits, as all that we read are.
func cutKey(text string) (key, value string, found bool) {
	for i := range len(text) {
		switch c := text[i]; {
		case c == ':' && i > 0 && endsWord(text[i+1:]):
			return text[:i], strings.TrimLeft(text[i+1:], " "), true
		case (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9'):
			return "", "", false
		}
	}
	return "", "", false
}

func endsWord(rest string) bool { return rest == "" || rest[0] == ' ' || rest[0] == '\n' }

func hasDash(rest string) bool { return rest != "" && rest[0] == '-' && endsWord(rest[1:]) }

func isBlank(rest string) bool { return rest == "" || rest[0] == '\n' || rest[0] == '#' }
