package install

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
)

// bookkeeping is what the API server changes by itself.
var bookkeeping = []string{"status", "metadata.managedFields", "metadata.resourceVersion", "metadata.generation"}

// differences has a line for each field in which two states of an object differ.
func differences[T any](before, after T) (lines []string) {
	old, now := flatten(before), flatten(after)
	all := maps.Clone(old)
	maps.Copy(all, now)
	paths := slices.Sorted(maps.Keys(all))
	for i, path := range paths {
		switch a, b := old[path], now[path]; {
		case a == b:
		case a+b == "{}" && i+1 < len(paths) && strings.HasPrefix(paths[i+1], path+"."): // It only gains or loses fields.
		case a != "" && b != "" && strings.Contains(a+b, `\n`):
			lines = append(lines, path+" changes")
		default:
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", path, shown(a), shown(b)))
		}
	}
	return lines
}

func shown(value string) string { return corefile.Clip(cmp.Or(value, "(unset)"), 120) }

// flatten gives each innermost value as JSON, by its path.
func flatten[T any](object T) map[string]string {
	var (
		leaves = map[string]string{}
		walk   func(path string, value json.RawMessage)
	)
	walk = func(path string, value json.RawMessage) {
		var (
			fields map[string]json.RawMessage
			items  []json.RawMessage
		)
		switch {
		case slices.Contains(bookkeeping, path):
		case json.Unmarshal(value, &fields) == nil && len(fields) > 0:
			for key, field := range fields {
				walk(strings.TrimPrefix(path+"."+key, "."), field)
			}
		case json.Unmarshal(value, &items) == nil && len(items) > 0:
			for i, item := range items {
				walk(fmt.Sprintf("%s[%d]", path, i), item)
			}
		default:
			leaves[path] = string(value)
		}
	}
	walk("", mustJSON(object))
	return leaves
}

// mustJSON is for API types, which have nothing that JSON cannot hold.
func mustJSON[T any](value T) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
