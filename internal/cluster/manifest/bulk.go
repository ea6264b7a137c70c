package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"

	"github.com/keeldns/keeldns/internal/cluster"
)

// Dumps of a cluster are decoded in bulk: in one pass, on all cores, and without what DNS does not read. That way knows
// no lines and explains nothing. A file that it fails on is read again a document at a time, which has the last word.

// pieceSize keeps the YAML library's tree, which takes 20 times the text, small.
const pieceSize = 32 << 10

// piece is a part of a file that can be decoded alone.
type piece struct {
	// continues says that its first document has more items for the last one before it.
	continues bool
	documents []*decoded
	ok        bool
}

// decodeInBulk gives the files their pieces.
func decodeInBulk(files []file, scope cluster.Scope) {
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	keys := wantedFor(scope)
	for i, f := range files {
		add := func(text string, continues bool, decode func(string) ([]*decoded, bool)) {
			p := &piece{continues: continues}
			files[i].pieces = append(files[i].pieces, p)
			workers.Go(func() error {
				p.documents, p.ok = decode(text)
				return nil
			})
		}
		if f.namedJSON() || strings.HasPrefix(f.text, "{") {
			add(f.text, false, decodeJSON)
			continue
		}
		for text, continues := range trim(f.text, keys, pieceSize) {
			add(text, continues, decodeYAML)
		}
	}
	_ = workers.Wait() // Each piece has its own outcome.
}

func decodeJSON(text string) ([]*decoded, bool) {
	return decodeAll(json.NewDecoder(strings.NewReader(text)).Decode)
}

func decodeYAML(text string) ([]*decoded, bool) {
	if strings.Contains(text, "*") { // An alias may refer to something that was dropped.
		return nil, false
	}
	documents, ok := decodeAll(yaml.NewDecoder(strings.NewReader(text)).Decode)
	return slices.DeleteFunc(documents, func(d *decoded) bool { return d == nil }), ok
}

func decodeAll(next func(into any) error) (documents []*decoded, ok bool) {
	for {
		var d *decoded
		if err := next(&d); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		documents = append(documents, d)
	}
}

// addPieces reports whether the pieces were all of a file and sound. If not, it may have added the first objects.
func (set objectSet) addPieces(pieces []*piece) bool {
	var documents []*decoded
	for _, p := range pieces {
		if !p.ok {
			return false
		}
		if p.continues {
			list, more := documents[len(documents)-1], p.documents[0]
			// Its kind may come before or after the items.
			list.Kind, list.Items, list.cut = cmp.Or(list.Kind, more.Kind), append(list.Items, more.Items...), true
			p.documents = p.documents[1:]
		}
		documents = append(documents, p.documents...)
	}
	return len(pieces) > 0 && !slices.ContainsFunc(documents, func(d *decoded) bool { return set.add(d, "", 0) != nil })
}

// decoded is a document with the fields of every kind. It is nil for a null.
type decoded struct {
	header   `yaml:",inline"`
	Manifest `yaml:",inline"`
	Items    []*decoded
	// cut says that it was put together from pieces, as only a list can be.
	cut bool
}

func (*decoded) line() int { return 0 }

func (d *decoded) decode(into any) error {
	if h, isHeader := into.(*header); isHeader && d != nil {
		*h = d.header
	} else if m, isManifest := into.(*Manifest); isManifest && !d.cut {
		*m = d.Manifest
	} else {
		return errors.ErrUnsupported
	}
	return nil
}

func (d *decoded) items() (items []document, err error) {
	for _, item := range d.Items {
		items = append(items, item)
	}
	return items, nil
}
