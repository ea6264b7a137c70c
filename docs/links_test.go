package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// prose is a page without its fenced blocks, where neither links nor headings count.
func prose(t *testing.T, path string) string { return fence.ReplaceAllString(readPage(t, path), "") }

// anchors names a page's headings as GitHub does.
func anchors(t *testing.T, path string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, path), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhereAndToEveryPage(t *testing.T) {
	manual := slices.Concat(must(filepath.Glob("*.md")), must(filepath.Glob("*/*.md")))
	linked := map[string]bool{}
	for _, page := range slices.Concat(manual, must(filepath.Glob("../*.md"))) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
				linked[strings.TrimPrefix(filepath.ToSlash(target), "../docs/")] = true
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
	for _, page := range manual {
		if !linked[page] {
			t.Errorf("no page links to %s", page)
		}
	}
}
