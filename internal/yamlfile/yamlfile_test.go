package yamlfile

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type sample struct {
	metav1.TypeMeta `json:",inline"`
	Count           *int32               `json:"count,omitempty"`
	Share           float64              `json:"share"`
	On              bool                 `json:"on"`
	Address         netip.Addr           `json:"address"`
	Labels          map[string]string    `json:"labels"`
	Parts           []sample             `json:"parts"`
	Raw             runtime.RawExtension `json:"raw"`
}

func read(text string) (s sample, err error) {
	documents, err := Parse("f", text)
	if len(documents) > 0 {
		err = Decode(documents[0], &s)
	}
	return s, err
}

func TestDecode(t *testing.T) {
	got, err := read(`---
---
kind: 1.10
count: 3
share: 2
on: yes
address: 192.0.2.1
labels: &labels {worker: true, zone: a}
parts: [{labels: {<<: [*labels], zone: b}, count: null}]
raw: {from: *labels, ok: yes, 53: "53"}`)
	want := sample{
		TypeMeta: metav1.TypeMeta{Kind: "1.10"}, Count: new(int32(3)), Share: 2, On: true, Address: netip.MustParseAddr("192.0.2.1"),
		Labels: map[string]string{"worker": "true", "zone": "a"},
		Parts:  []sample{{Labels: map[string]string{"worker": "true", "zone": "b"}}},
		Raw:    runtime.RawExtension{Raw: []byte(`{"53":"53","from":{"worker":true,"zone":"a"},"ok":true}`)},
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{})); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

var mistakes = map[string]struct{ text, want string }{
	"misspelt":        {"parts:\n- {}\n- cuont: 1", "f:3: parts[1].cuont: unknown field; did you mean count?"},
	"wrong case":      {"apiversion: v1", "f:1: apiversion: unknown field; did you mean apiVersion?"},
	"nothing like it": {"zzzzzz:", "use one of address, apiVersion, count,"},
	"two at once":     {"on: maybe\nshare: half", "f:1: on: this must be true or false, not \"maybe\"\nf:2: share: this must be a number"},
	"fraction":        {"count: 2.5", `f:1: count: this must be a whole number, not "2.5"`},
	"too large":       {"count: 99999999999", "must be a whole number"},
	"quoted number":   {`count: "2"`, "a whole number, without quotes"},
	"not a list":      {"parts: one", "f:1: parts: this must be a list, not a single value"},
	"empty item":      {"parts:\n-\n", "parts[0]: this item is empty"},
	"bad text":        {"\naddress: 192.0.2", `f:2: address: ParseAddr("192.0.2")`},
	"given twice":     {"on: true\ncount: 1\non: false", "f:3: on is given twice, first on line 1"},
	"tab":             {"labels:\n  a: b\n\tc: d", "f:3: this is not valid YAML: found a tab character that violates indentation; indent with spaces"},
	"Markdown":        {"```yaml\nkind: x\n```", "f:1: this is not valid YAML: found character that cannot start any token; remove the Markdown fences"},
	"open quote":      {"on: true\nkind: \"x", "f:2: this is not valid YAML: found unexpected end of stream"},
	"template":        {"kind: {{ .Kind }}", "f:1: a key must be text"},
	"merged text":     {"<<: text", "f:1: << can merge only mappings"},
	"endless alias":   {"raw: &a [*a]", "passes the limit"},
	"billion laughs":  {laughs(), "passes the limit"},
}

func laughs() string {
	text := "a0: &a0 ha\n"
	for i := range 9 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return text
}

func TestMistakes(t *testing.T) {
	for name, c := range mistakes {
		t.Run(name, func(t *testing.T) {
			if _, err := read(c.text); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range mistakes {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := read(text); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("%q names no place", err)
		}
	})
}
