package casefile

import (
	"bytes"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sample = "About.\n-- Corefile --\n. {\n}\n-- script --\nstart -quiet\n  running\n# a remark\nquery A a.test\n  NOERROR\n  an a.test.\n"

func TestParse(t *testing.T) {
	got, err := Parse([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	want := &Case{Comment: "About.\n", Files: []File{{"Corefile", ". {\n}\n"}}, Steps: []Step{
		{"start -quiet", []string{"running"}}, {"# a remark", nil}, {"query A a.test", []string{"NOERROR", "an a.test."}},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestParseRefuses(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"no script":     {"-- Corefile --\n", "the case has no script"},
		"path above":    {"-- ../x --\n-- script --\nstart\n", "the file ../x lies outside the case's folder"},
		"absolute path": {"-- /x --\n-- script --\nstart\n", "the file /x lies outside the case's folder"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Parse([]byte(test.text)); err == nil || err.Error() != test.want {
				t.Errorf("got %v, want %s", err, test.want)
			}
		})
	}
}

// Recording a case must change nothing in it but output.
func TestCasesAreInTheirWrittenForm(t *testing.T) {
	paths, err := Paths("../../cases")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if c, err := Parse(text); err != nil || !bytes.Equal(c.Format(), text) {
			t.Errorf("%s changes when it is read and written (error: %v)", path, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("-- script --\n  output first\n\n  \n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := Parse(text)
		if err != nil {
			return
		}
		for _, step := range c.Steps {
			if step.Verb() == "" && len(step.Args()) > 0 {
				t.Errorf("%q has arguments and no verb", step.Line)
			}
		}
		if _, err := Parse(c.Format()); err != nil {
			t.Errorf("the written case cannot be read: %v", err)
		}
	})
}
