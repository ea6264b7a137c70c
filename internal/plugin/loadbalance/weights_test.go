package loadbalance

import (
	"strings"
	"testing"
)

func FuzzWeights(f *testing.F) {
	for _, text := range []string{"a\n10.0.0.1 3\n::1 255 # most\n", "10.0.0.1 1", "a\nb c d"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseWeights("file", text)
		if err != nil && !strings.HasPrefix(err.Error(), "file:") {
			t.Errorf("an error without its place: %v", err)
		}
		for target, weight := range parsed {
			if weight == 0 || !target.address.IsValid() || !strings.HasSuffix(target.name, ".") {
				t.Errorf("%v weighs %d", target, weight)
			}
		}
	})
}
