package terminal

import (
	"strings"
	"testing"
)

func TestLine(t *testing.T) {
	for _, c := range []struct {
		about string
		color bool
		want  string
	}{
		{"without colour", false, `bad: a\x1b[2J\nb` + "\n"},
		{"with colour", true, "\x1b[31mbad:\x1b[0m " + `a\x1b[2J\nb` + "\n"},
	} {
		t.Run(c.about, func(t *testing.T) {
			var out strings.Builder
			Printer{&out, c.color}.Line(Red.Of("bad:"), Plain.Of(" %s", "a\x1b[2J\nb"))
			if out.String() != c.want {
				t.Errorf("got %q, want %q", out.String(), c.want)
			}
		})
	}
}

func TestJSON(t *testing.T) {
	var out strings.Builder
	if err := JSON(&out, []string{"<é>\x1b\x7f\u009b\u202e"}); err != nil || out.String() != "[\n  "+`"<é>\u001b\u007f\u009b\u202e"`+"\n]\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
