package top

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/terminal"
)

const (
	gap = "  "
	// leastWidth is how far a column of text may be squeezed.
	leastWidth = 9
)

type column struct {
	title string
	// number aligns it to the right. Neither that nor a bar is ever cut.
	number, bar bool
}

type cell struct {
	text  string
	style terminal.Style
}

type table struct {
	columns []column
	rows    [][]cell
	// empty is shown if there are no rows.
	empty string
}

func (t *table) add(cells ...cell) {
	for i, c := range cells { // Escaped now, so that the widths are right.
		cells[i].text = strings.ReplaceAll(string(logging.Printable([]byte(c.text))), "\t", " ")
	}
	t.rows = append(t.rows, cells)
}

// print fits the table into so many characters, or any number for zero.
func (t *table) print(p terminal.Printer, width int) {
	widths := t.widths(width)
	titles := make([]cell, len(t.columns))
	for i, c := range t.columns {
		titles[i] = cell{c.title, terminal.Bold}
	}
	for _, row := range slices.Insert(t.rows, 0, titles) {
		var line []terminal.Span
		for i, c := range row {
			switch text := clip(c.text, widths[i]); {
			case t.columns[i].number:
				line = append(line, c.style.Of("%*s", widths[i], text))
			case i < len(row)-1:
				line = append(line, c.style.Of("%-*s", widths[i], text))
			default:
				line = append(line, c.style.Of("%s", text))
			}
			line = append(line, terminal.Plain.Of(gap))
		}
		p.Line(line[:len(line)-1]...)
	}
	if len(t.rows) == 0 {
		p.Line(terminal.Dim.Of("%s", t.empty))
	}
}

func (t *table) widths(limit int) []int {
	widths, total := make([]int, len(t.columns)), -len(gap)
	for i, c := range t.columns {
		widths[i] = len(c.title)
		for _, row := range t.rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i].text))
		}
		total += widths[i] + len(gap)
	}
	for ; limit > 0 && total > limit; total-- {
		widest, most := -1, 0
		for i, c := range t.columns {
			claim := widths[i]
			if i == len(widths)-1 { // The last column only adds to the others, so it gives way first.
				claim *= 2
			}
			if !c.number && !c.bar && widths[i] > leastWidth && claim > most {
				widest, most = i, claim
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}

func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}
