package yamlfile

import (
	"regexp"
	"strconv"
	"strings"
)

var libraryError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// culprits are what often breaks YAML and is hard to see. The library's own line can be a little before or after them.
var culprits = []struct {
	*regexp.Regexp
	fix string
}{
	{regexp.MustCompile(`(?m)^\t`), "indent with spaces: YAML allows no tabs there"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{a0}`), "replace the no-break space on this line with a plain one"},
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fences"},
	{regexp.MustCompile(`(?m)^[ \t]*//`), "remove the comment: JSON has none, and YAML's start with #"},
}

// Diagnose explains the YAML library's error for a text. The line is zero, and the fix empty, if they are not known.
func Diagnose(text string, err error) (line int, cause, fix string) {
	parts := libraryError.FindStringSubmatch(err.Error())
	if line, _ = strconv.Atoi(parts[1]); line > 0 {
		fix = "look at the indentation and the quotes, from this line on"
	}
	for i, culprit := range culprits {
		// Tabs are in order in JSON.
		if at := culprit.FindStringIndex(text); at != nil && (i > 0 || !strings.HasPrefix(text, "{")) {
			line, fix = 1+strings.Count(text[:at[0]], "\n"), culprit.fix
		}
	}
	return line, parts[2], fix
}
