// Package terminal prints for people. Nothing that goes through it can steer a terminal, whoever wrote the text.
package terminal

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/keeldns/keeldns/internal/logging"
)

// Style is how some text looks, as the parameter of an SGR sequence.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Span is some text in one style.
type Span struct {
	style Style
	text  []byte
}

// Of formats text in this style, with what cannot be printed escaped, line ends too.
func (s Style) Of(format string, args ...any) Span {
	return Span{s, logging.Printable(fmt.Appendf(nil, format, args...))}
}

// Printer writes lines.
type Printer struct {
	Out   io.Writer
	Color bool
}

// For prints to a file, in colour if that is a terminal and NO_COLOR is not set.
func For(file *os.File) Printer {
	return Printer{file, Is(file) && os.Getenv("NO_COLOR") == ""}
}

// Is says whether a file is a terminal that takes escape sequences.
func Is(file *os.File) bool { return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" }

// Line prints spans and ends the line.
func (p Printer) Line(spans ...Span) {
	var line []byte
	for _, span := range spans {
		if p.Color && span.style != Plain {
			line = fmt.Appendf(line, "\x1b[%sm%s\x1b[0m", span.style, span.text)
		} else {
			line = append(line, span.text...)
		}
	}
	fmt.Fprintf(p.Out, "%s\n", line)
}

// Linef prints a line of plain text.
func (p Printer) Linef(format string, args ...any) { p.Line(Plain.Of(format, args...)) }
