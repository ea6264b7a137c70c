package words

import (
	"strings"
	"testing"
)

func TestWords(t *testing.T) {
	for want, got := range map[string]string{
		"0 pods": Count(0, "pod"), "1 pod": Count(1, "pod"),
		"": List(nil), "a": List([]string{"a"}), "a, b and c": List(strings.Fields("a b c")), "a, b, c and 2 more": List(strings.Fields("a b c d e")),
		"b\nc": LastLines("a\nb\nc\n", 2), "only": LastLines("only", 2),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
