// Package words puts numbers and names into sentences.
package words

import (
	"fmt"
	"strings"
)

// Few is how many names List gives.
const Few = 3

// Count gives "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List names a few, and counts the rest.
func List(names []string) string {
	switch n := len(names); {
	case n > Few:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:Few], ", "), n-Few)
	case n > 1:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
	return strings.Join(names, "")
}

// LastLines gives the end of a log, without the space around it.
func LastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-n, 0):], "\n")
}
