package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// JSON prints a value with every control character escaped. The encoder alone lets DEL and the C1 controls through.
func JSON[T any](out io.Writer, value T) error {
	var encoded, escaped strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	_, err := io.WriteString(out, escaped.String())
	return err
}
