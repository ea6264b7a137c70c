package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/internal/cluster"
)

var everything = cluster.Scope{Endpoints: true, Pods: true, Imports: true, PodNames: true, Zones: true, PodLabels: true}

// inBulk reads YAML that is cut wherever it can be. It returns nil where Load would read it again.
func inBulk(text string) objectSet {
	var pieces []*piece
	for part, continues := range trim(text, wantedFor(everything), 1) {
		documents, ok := decodeYAML(part)
		pieces = append(pieces, &piece{continues, documents, ok})
	}
	if set := (objectSet{}); set.addPieces(pieces) {
		return set
	}
	return nil
}

// spell makes sets comparable, whatever the order of their labels.
func spell(set objectSet) string {
	all := map[string]string{}
	for id, o := range set {
		bare := *o
		bare.Labels = nil
		all[fmt.Sprint(id)] = fmt.Sprint(bare, map[string]string(labelsOf(o)))
	}
	return fmt.Sprint(all)
}

func TestTrim(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"unread entries go":       {"kind: Pod\nmetadata:\n  name: a\n  uid: 1\n  managedFields:\n  - name: b\n  namespace: c\n", "kind: Pod\nmetadata:\n  name: a\n  namespace: c\n"},
		"a first key stays":       {"ports:\n- targetPort: 1\n  port: 2\n-\n  nodePort: 3", "ports:\n- targetPort:\n  port: 2\n-\n  nodePort:\n"},
		"text that looks like it": {"kind: A\ndata: |\n  ---\n\n  kind: B\napiVersion: |\n  uid: 1\n", "kind: A\napiVersion: |\n  uid: 1\n"},
		"labels are read whole":   {"metadata:\n  labels:\n    uid: 1\n    b: 2\n", "metadata:\n  labels:\n    uid: 1\n    b: 2\n"},
		"flow style stays":        {"ports:\n- {port: 1,\n  a: 2}\nb: 3\n", "ports:\n- {port: 1,\n  a: 2}\n"},
		"what the scope lacks":    {"endpoints:\n- hostname: a\n  zone: b\n  targetRef:\n    name: c\n", "endpoints:\n- hostname: a\n"},
		"odd line breaks":         {"a: 1\nb: |\n  c\u2028kind: A\n", "a: 1\nb: |\n  c\u2028kind: A\n"},
		"between documents":       {"kind: A\nb: 1\n--- # two\nkind: B\n", "kind: A\n|--- # two\nkind: B\n"},
		"between items":           {"items:\n- ports:\n  - port: 1\n- kind: B\nkind: List\n", "items:\n|+items:\n- ports:\n  - port: 1\n|+items:\n- kind: B\nkind: List\n"},
	} {
		var pieces []string
		for piece, continues := range trim(c.text, wantedFor(cluster.Scope{}), 1) {
			if continues {
				piece = "+" + piece
			}
			pieces = append(pieces, piece)
		}
		if got := strings.Join(pieces, "|"); got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

func TestBulkLeavesTheseToTheOtherWay(t *testing.T) {
	const named = "kind: Namespace\nmetadata:\n  name: a\n"
	for name, text := range map[string]string{
		"an alias of what was dropped": "kind: Namespace\napiVersion: &x v1\nnote: &x b\nmetadata:\n  name: *x\n",
		"items beside an object":       named + "items:\n- kind: A\nspec:\n  type: B\n",
		"an empty item":                "kind: List\nitems:\n-\n",
		"only unread keys":             "a: 1\nb: 2\n",
		"two lists with no --- ":       "items:\n- kind: A\nkind: List\nitems:\n- kind: A\nkind: List\n",
	} {
		if set := inBulk(text); set != nil {
			t.Errorf("%s: got %s", name, spell(set))
		}
	}
}

type fields = map[string]any

// drawObject makes a valid object, with fields that nothing reads at every level.
func drawObject(t *rapid.T) fields {
	words := []string{"", " ", "\n", "\n\n", "---", "- ", "kind: Pod", "name: x", "items:", "# ", `"`, "'", "{", "*a", "\t", "\r", strings.Repeat("word ", 20)}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(words), 0, 6), func(all []string) string { return strings.Join(all, "") })
	value := rapid.Map(rapid.SliceOfN(text, 2, 2), func(s []string) []any {
		return []any{s[0], []string{s[0], s[1]}, fields{"name": s[0], s[1]: 1}, []fields{{"kind": s[0]}, {}}}
	})
	noisy := func(f fields) fields {
		for _, key := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "f:x", "m", "zz"}), 0, 2).Draw(t, "keys") {
			f[key] = rapid.SampledFrom(value.Draw(t, "values")).Draw(t, "value")
		}
		return f
	}
	n := rapid.IntRange(1, 5).Draw(t, "n")
	name, ip, ports := fmt.Sprint("n", n), fmt.Sprint("10.0.0.", n), []fields{noisy(fields{"name": "p", "port": n}), noisy(fields{})}
	o := noisy(fields{"metadata": noisy(fields{"name": name, "labels": fields{"app": name, cluster.ServiceLabel: name}})})
	maps.Copy(o, rapid.SampledFrom([]fields{
		{"kind": "Service", "spec": noisy(fields{"clusterIP": ip, "ports": ports})},
		{"kind": "Pod", "status": noisy(fields{"podIPs": []fields{noisy(fields{"ip": ip})}})},
		{"kind": "EndpointSlice", "ports": ports, "endpoints": []fields{
			noisy(fields{"addresses": []string{ip}, "zone": name, "targetRef": noisy(fields{"name": name}), "conditions": noisy(fields{"ready": n > 1})}),
		}},
		{"kind": "ConfigMap", "data": noisy(fields{})},
	}).Draw(t, "kind"))
	return o
}

func TestBulkReadsWhatTheOtherWayDoes(t *testing.T) {
	writers := []func(any) ([]byte, error){kubeyaml.Marshal, yaml.Marshal}
	rapid.Check(t, func(t *rapid.T) {
		var text string
		for _, items := range rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(drawObject), 1, 3), 1, 3).Draw(t, "documents") {
			document := fields{"kind": "List", "items": items}
			if len(items) == 1 {
				document = items[0]
			}
			written, _ := writers[rapid.IntRange(0, 1).Draw(t, "writer")](document)
			text += "---\n" + string(written)
		}
		want := objectSet{}
		if want.read(text, false) != nil {
			return // The library cannot read all that it writes.
		}
		if got := inBulk(text); got == nil && !strings.Contains(text, "*") || got != nil && spell(got) != spell(want) {
			t.Fatalf("%s\n got %s\nwant %s", text, spell(got), spell(want))
		}
	})
}

func TestLargeFiles(t *testing.T) {
	const count = 2000
	var items []fields
	for n := range count {
		items = append(items, fields{
			"kind": "Service", "metadata": fields{"name": fmt.Sprint("s", n), "uid": strings.Repeat("x", largeLoad/count)},
			"spec": fields{"clusterIP": fmt.Sprintf("10.0.%d.%d", n>>8, n&255), "ports": []fields{{"name": "http", "port": 80}}},
		})
	}
	for name, marshal := range map[string]func(any) ([]byte, error){
		"a.yaml": kubeyaml.Marshal, "a.json": func(v any) ([]byte, error) { return json.MarshalIndent(v, "", " ") },
	} {
		t.Run(name, func(t *testing.T) {
			written, err := marshal(fields{"kind": "List", "items": items})
			must(t, err)
			text, path, store := string(written), filepath.Join(t.TempDir(), name), cluster.NewStore(cluster.Scope{})
			files := []file{{path: path, text: text}}
			if decodeInBulk(files, store.Scope()); !(objectSet{}).addPieces(files[0].pieces) {
				t.Error("it was not read in bulk")
			}
			must(t, Load(write(t, path, text), store))
			if got := strings.Count(services(store), "80/tcp"); got != count {
				t.Errorf("got %d Services", got)
			}
			last := strings.LastIndex(text, " 80")
			want := fmt.Sprintf("%s:%d: expected a number, found ", path, 1+strings.Count(text[:last], "\n"))
			if err := Load(write(t, path, text[:last]+" []"+text[last+3:]), store); err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
}

func FuzzBulk(f *testing.F) {
	for _, c := range forms {
		f.Add(c.text)
	}
	f.Add("items:\n- kind: Service\n  metadata:\n    uid: |\n      a\n    name: b\n  spec:\n    clusterIP: None\n- kind: A\nkind: List\n")
	f.Fuzz(func(t *testing.T, text string) {
		got, want := inBulk(text), objectSet{}
		// The library lets the lines of a quoted or bracketed value go back past its key, which YAML forbids.
		if got != nil && !strings.ContainsAny(text, "\"'[{\r") && want.read(text, false) == nil && spell(got) != spell(want) {
			t.Errorf("got %s, want %s", spell(got), spell(want))
		}
	})
}
