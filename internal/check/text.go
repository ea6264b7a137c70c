package check

import (
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
)

// maxShown bounds the part of a line that a message shows.
const maxShown = 160

// text is a file as the pod has it, and where the user wrote it.
type text struct {
	content string
	// file is the user's. It holds more than this text if origins is not nil.
	file string
	// origins gives the user's line for each of the content's, and at index 0 for all of it.
	origins []int

	split []string
}

// line returns a line of the content, counting from 1, or "" if there is no such line.
func (t *text) line(n int) string {
	if t.split == nil {
		t.split = strings.Split(t.content, "\n")
	}
	if n < 1 || n > len(t.split) {
		return ""
	}
	return t.split[n-1]
}

// pos returns where the user wrote a line of the content.
func (t *text) pos(line int) corefile.Pos {
	if t.origins != nil {
		line = t.origins[min(line, len(t.origins)-1)]
	}
	return corefile.Pos{File: t.file, Line: line}
}

// problem returns a problem at a line of the content as the user should see it.
func (t *text) problem(p *corefile.Problem) Problem {
	at, severity := t.pos(p.Line), Error
	if p.Warning {
		severity = Warning
	}
	return Problem{at.File, at.Line, severity, corefile.Clip(strings.TrimSpace(t.line(p.Line)), maxShown), p.Cause, p.Fix}
}
