// Package logging writes CoreDNS-style log lines without ever blocking the caller.
package logging

import (
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// Level is the tag at the start of a line.
type Level string

// The levels. Debug lines are written only after SetDebug.
const (
	Debug   Level = "[DEBUG] "
	Info    Level = "[INFO] "
	Warning Level = "[WARNING] "
	Error   Level = "[ERROR] "
)

// Logger writes lines to an Output. Whatever it is given stays on one line and holds no control characters.
type Logger struct {
	output *Output
	prefix string
}

// Plugin returns a Logger whose lines name a directive.
func (l Logger) Plugin(name string) Logger { return Logger{l.output, "plugin/" + name + ": "} }

// Plain returns a Logger whose lines name no directive.
func (l Logger) Plain() Logger { return Logger{output: l.output} }

// Debugf logs at level Debug.
func (l Logger) Debugf(format string, args ...any) { l.Logf(Debug, format, args...) }

// Infof logs at level Info.
func (l Logger) Infof(format string, args ...any) { l.Logf(Info, format, args...) }

// Warningf logs at level Warning.
func (l Logger) Warningf(format string, args ...any) { l.Logf(Warning, format, args...) }

// Errorf logs at level Error.
func (l Logger) Errorf(format string, args ...any) { l.Logf(Error, format, args...) }

// Logf logs at the given level.
func (l Logger) Logf(level Level, format string, args ...any) {
	if level != Debug || l.output.debug.Load() {
		l.Line(level, fmt.Appendf(nil, format, args...))
	}
}

// Line logs text that is already formatted. It does not keep text, and allocates nothing if that is printable ASCII.
func (l Logger) Line(level Level, text []byte) { l.output.add(level, l.prefix, Printable(text)) }

// Printable returns text with everything escaped that could start a line or steer a terminal.
func Printable(text []byte) []byte {
	clean := 0
	for clean < len(text) && text[clean]-' ' < 0x7f-' ' {
		clean++
	}
	if clean == len(text) {
		return text
	}
	escaped := append(make([]byte, 0, len(text)+16), text[:clean]...)
	for _, r := range string(text[clean:]) {
		if r == '\t' || unicode.IsPrint(r) {
			escaped = utf8.AppendRune(escaped, r)
		} else {
			quoted := strconv.QuoteRune(r)
			escaped = append(escaped, quoted[1:len(quoted)-1]...)
		}
	}
	return escaped
}
