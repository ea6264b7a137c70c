package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/textfile"
)

// MaxSize bounds all the files together. It holds some 10,000 Services with their endpoints.
const MaxSize = 32 << 20

// largeLoad is more than people write by hand. It is worth decoding in bulk, and leaves enough garbage to be worth giving
// back, which an idle process would not do for minutes.
const largeLoad = 1 << 20

// nameLabel is what the API server gives every Namespace.
const nameLabel = "kubernetes.io/metadata.name"

// Load makes the Store hold what a file or folder does. After an error the Store is as it was.
func Load(path string, store *cluster.Store) error {
	files, size, err := readFiles(path)
	if err != nil {
		return err
	}
	if size > largeLoad {
		defer debug.FreeOSMemory()
		decodeInBulk(files, store.Scope())
	}
	objects := objectSet{}
	for _, f := range files {
		if objects.addPieces(f.pieces) {
			continue
		}
		if err := objects.read(f.text, f.namedJSON()); err != nil {
			return fmt.Errorf("%s:%w", f.path, err)
		}
	}
	return objects.apply(store)
}

type file struct {
	path, text string
	pieces     []*piece // None, unless it was decoded in bulk.
}

func (f file) namedJSON() bool { return strings.EqualFold(filepath.Ext(f.path), ".json") }

func readFiles(path string) (files []file, size int, err error) {
	paths, err := filesOf(path)
	if err != nil {
		return nil, 0, err
	}
	for _, each := range paths {
		text, err := textfile.Read(each, MaxSize)
		if err != nil {
			return nil, 0, err
		}
		if size += len(text); size > MaxSize {
			return nil, 0, fmt.Errorf("the files in %s are larger than the limit of %d MiB", path, MaxSize>>20)
		}
		files = append(files, file{path: each, text: text})
	}
	return files, size, nil
}

// filesOf returns the path itself, or the manifests in it in order of their names.
func filesOf(path string) (files []string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		return []string{path}, nil
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is neither a file nor a folder", path)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		name, file := entry.Name(), filepath.Join(path, entry.Name())
		// Editors and ConfigMap volumes keep their own things under names with a leading dot.
		if name[0] == '.' || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
			continue
		}
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
	}
	return files, err
}

type identity struct {
	kind            cluster.Kind
	namespace, name string
}

// objectSet holds the last definition of each object.
type objectSet map[identity]*cluster.Object

func (set objectSet) read(text string, isJSON bool) error {
	each := eachYAML
	if isJSON || strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		each = eachJSON
	}
	return each(text, func(d document) error { return set.add(d, "", 0) })
}

// header says what a document is.
type header struct {
	Kind       string
	APIVersion string `yaml:"apiVersion"`
}

// maxListDepth stops a YAML list that holds itself.
const maxListDepth = 4

// add adds an object, or the members of a list. Those of a typed list, such as a PodList, need not give their kind.
func (set objectSet) add(d document, implied string, depth int) error {
	var h header
	if err := d.decode(&h); err != nil {
		return err
	}
	name := cmp.Or(h.Kind, implied)
	member, isList := strings.CutSuffix(name, "List")
	kind, known := cluster.ParseKind(member)
	switch {
	case name == "":
		return &lineError{d.line(), "the object has no kind"}
	case name == "List", isList && known:
		return set.addList(d, member, depth)
	case !known:
		return checkOtherKind(d, name, h.APIVersion)
	case !inGroup(kind, h.APIVersion):
		return nil
	}
	var m Manifest
	if err := d.decode(&m); err != nil {
		return err
	}
	o := &cluster.Object{Kind: kind}
	err := m.Convert(o)
	if o.Namespace = cmp.Or(o.Namespace, "default"); kind == cluster.Namespaces {
		o.Namespace = ""
	}
	if err = cmp.Or(err, check(o)); err != nil {
		return &lineError{d.line(), fmt.Sprintf("%s %q: %v", kind, o.Name, err)}
	}
	if kind == cluster.Pods && slices.Contains(cluster.EndedPhases(), m.Status.Phase) {
		o.Addresses = nil
	}
	set[identity{kind, o.Namespace, o.Name}] = o
	if namespace := (identity{kind: cluster.Namespaces, name: o.Namespace}); o.Namespace != "" && set[namespace] == nil {
		set[namespace] = &cluster.Object{Kind: cluster.Namespaces, Name: o.Namespace}
	}
	return nil
}

func (set objectSet) addList(list document, member string, depth int) error {
	if depth == maxListDepth {
		return &lineError{list.line(), "lists are nested too deeply"}
	}
	items, err := list.items()
	for _, item := range items {
		if err == nil {
			err = set.add(item, member, depth+1)
		}
	}
	return err
}

// checkOtherKind refuses a kind that would be ignored only because of a slip.
func checkOtherKind(d document, name, apiVersion string) error {
	if strings.Trim(strings.ToLower(name), nameLetters) != "" {
		return &lineError{d.line(), fmt.Sprintf("the kind %q must be made of letters and digits", name)}
	}
	for _, kind := range (cluster.Scope{Endpoints: true, Pods: true, Imports: true}).Kinds() {
		for _, ours := range []string{kind.String(), kind.String() + "List", "List"} {
			if strings.EqualFold(name, ours) && inGroup(kind, apiVersion) {
				return &lineError{d.line(), fmt.Sprintf("the kind %q must be written %s", name, ours)}
			}
		}
	}
	return nil
}

// inGroup tells our kinds from others of the same name, such as Knative's Service.
func inGroup(kind cluster.Kind, apiVersion string) bool {
	group, _, named := strings.Cut(apiVersion, "/")
	return !named || group == kind.Group()
}

func (set objectSet) apply(store *cluster.Store) error {
	kinds, selectors := store.Scope().Kinds(), map[cluster.Kind]labels.Selector{}
	for _, kind := range kinds {
		selector, err := labels.Parse(store.Scope().Selector(kind))
		if err != nil {
			return err
		}
		selectors[kind] = selector
	}
	for _, kind := range kinds {
		store.BeginList(kind)
	}
	for _, o := range set {
		if selector := selectors[o.Kind]; selector != nil && (selector.Empty() || selector.Matches(labelsOf(o))) {
			store.Put(o)
		}
	}
	for _, kind := range kinds {
		store.EndList(kind)
	}
	return nil
}

func labelsOf(o *cluster.Object) labels.Set {
	set := labels.Set{}
	for _, label := range o.Labels {
		set[label.Key] = label.Value
	}
	if o.Kind == cluster.Namespaces {
		set[nameLabel] = o.Name
	}
	return set
}
