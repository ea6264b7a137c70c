package top

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/keeldns/keeldns/internal/terminal"
	"github.com/keeldns/keeldns/internal/traffic"
)

const (
	plain, bold, dim = terminal.Plain, terminal.Bold, terminal.Dim
	// roomy is the width from which bars leave enough for the names.
	roomy       = 100
	maxWarnings = 3
	// Shares above these stand out.
	muchWaste, manyFailures = 0.5, 0.01
)

// Size bounds what is printed. Zero is no bound.
type Size struct{ Width, Height int }

// Print shows the Report. The legend stands in its first line.
func (r *Report) Print(p terminal.Printer, grouping Grouping, size Size, legend string) {
	p.Line(bold.Of("keeldns top"), plain.Of("  %s, last %.0f s", r.servers(), r.Seconds), dim.Of("%s", legend))
	p.Line(bold.Of("%s queries/s", rate(r.Rate)), plain.Of("   search-path waste "), wasteStyle(r.Waste).Of("%s", percent(r.Waste)),
		plain.Of("   failed "), failedStyle(r.Failed).Of("%s", percent(r.Failed)))
	p.Line(dim.Of("answered by the kernel %s, the reply table %s, the pipeline %s",
		percent(r.Tiers[traffic.Kernel]), percent(r.Tiers[traffic.ReplyTable]), percent(r.Tiers[traffic.Pipeline])))
	warnings := r.Warnings
	if size.Height > 0 {
		warnings = warnings[:min(len(warnings), maxWarnings)]
	}
	for _, warning := range warnings {
		if size.Height > 0 {
			warning = clip(warning, max(size.Width, 1))
		}
		p.Line(terminal.Yellow.Of("%s", warning))
	}
	bars := size.Width == 0 || size.Width >= roomy
	tables := []*table{r.workloads(grouping, bars), r.names(bars), r.failures(), r.upstreams()}
	if size.Height > 0 {
		const headLines, tableLines = 3, 2
		shorten(tables, size.Height-headLines-len(warnings)-tableLines*len(tables))
	}
	for _, t := range tables {
		p.Line()
		t.print(p, size.Width)
	}
}

// shorten takes rows from the longest of the tables until all fit. The first may keep twice as many as any other.
func shorten(tables []*table, lines int) {
	for {
		longest, weight, total := tables[0], len(tables[0].rows)/2, 0
		for _, t := range tables {
			if total += max(1, len(t.rows)); t != tables[0] && len(t.rows) >= weight {
				longest, weight = t, len(t.rows)
			}
		}
		if len(longest.rows) <= 1 {
			longest = tables[0]
		}
		if total <= lines || len(longest.rows) <= 1 {
			return
		}
		longest.rows = longest.rows[:len(longest.rows)-1]
	}
}

func (r *Report) servers() string {
	count := func(n int, noun string) string {
		if n != 1 {
			noun += "s"
		}
		return fmt.Sprint(n, " ", noun)
	}
	if r.Agents == 0 {
		return count(r.Replicas, "replica")
	}
	return count(r.Replicas, "replica") + ", " + count(r.Agents, "agent")
}

func loadColumns(first []column, bars bool, last string) []column {
	columns := append(first, column{title: "QUERIES/S", number: true}, column{title: "SHARE", number: true})
	if bars {
		columns = append(columns, column{bar: true})
	}
	return append(columns, column{title: "WASTE", number: true}, column{title: "FAILED", number: true}, column{title: last})
}

func (r *Report) loadCells(first []cell, l Load, bars bool, last string) []cell {
	cells := append(first, cell{rate(l.Rate), bold}, cell{percent(share(l.Rate, r.Rate)), plain})
	if bars {
		cells = append(cells, cell{bar(share(l.Rate, r.Rate)), terminal.Cyan})
	}
	return append(cells, cell{percent(l.Waste), wasteStyle(l.Waste)}, cell{percent(l.Failed), failedStyle(l.Failed)}, cell{last, dim})
}

func (r *Report) workloads(grouping Grouping, bars bool) *table {
	first := []column{{title: "NAMESPACE"}, {title: strings.ToUpper(string(grouping))}}
	if grouping == ByNamespace {
		first = first[:1]
	}
	t := &table{columns: loadColumns(first, bars, "MOST ASKED"), empty: "no queries"}
	for _, w := range r.Workloads {
		first := []cell{{cmp.Or(w.Namespace, "-"), plain}, {w.Name, plain}}
		if grouping == ByNamespace {
			first = []cell{{cmp.Or(w.Namespace, w.Name), plain}}
		}
		t.add(r.loadCells(first, w.Load, bars, w.MostAsked)...)
	}
	return t
}

func (r *Report) names(bars bool) *table {
	t := &table{columns: loadColumns([]column{{title: "NAME"}}, bars, "MOSTLY FROM"), empty: "no queries"}
	for _, n := range r.Names {
		t.add(r.loadCells([]cell{{n.Name, plain}}, n.Load, bars, n.MostlyFrom)...)
	}
	return t
}

func (r *Report) failures() *table {
	t := &table{empty: "none", columns: []column{
		{title: "FAILING NAME"}, {title: "TYPE"}, {title: "RESULT"}, {title: "QUERIES/S", number: true}, {title: "MOSTLY FROM"},
	}}
	for _, f := range r.Failures {
		style := terminal.Red
		if f.Rcode == "NXDOMAIN" {
			style = terminal.Yellow
		}
		t.add(cell{f.Name, plain}, cell{f.Type, plain}, cell{f.Rcode, style}, cell{rate(f.Rate), bold}, cell{f.MostlyFrom, dim})
	}
	return t
}

func (r *Report) upstreams() *table {
	t := &table{empty: "none asked", columns: []column{
		{title: "UPSTREAM"}, {title: "QUERIES/S", number: true}, {title: "FAILED", number: true}, {title: "MEAN TIME", number: true}, {title: "STATE"},
	}}
	for _, u := range r.Upstreams {
		name, took, state := u.Address.String(), "-", cell{"in use", terminal.Green}
		if u.Central {
			name += " (central)"
		}
		if u.Milliseconds > 0 {
			took = fmt.Sprintf("%.1f ms", u.Milliseconds)
		}
		if u.Trouble != "" {
			state = cell{u.Trouble, terminal.Red}
		}
		t.add(cell{name, plain}, cell{rate(u.Rate), bold}, cell{percent(u.Failed), failedStyle(u.Failed)}, cell{took, plain}, state)
	}
	return t
}

func wasteStyle(part float64) terminal.Style  { return standsOut(part, muchWaste, terminal.Yellow) }
func failedStyle(part float64) terminal.Style { return standsOut(part, manyFailures, terminal.Red) }

func standsOut(part, from float64, style terminal.Style) terminal.Style {
	switch {
	case part == 0:
		return dim
	case part < from:
		return plain
	}
	return style
}

func rate(perSecond float64) string {
	if 0 < perSecond && perSecond < 9.95 {
		return fmt.Sprintf("%.1f", perSecond)
	}
	digits := strconv.FormatFloat(perSecond, 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func percent(part float64) string {
	if 0 < part && part < 0.005 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*part)
}

// bar is ten characters for the whole, in eighths of one.
func bar(part float64) string {
	const width, eighths = 10, " ▏▎▍▌▋▊▉"
	length := int(math.Round(min(max(part, 0), 1) * width * 8))
	return fmt.Sprintf("%-*s", width, strings.Repeat("█", length/8)+strings.TrimSpace(string([]rune(eighths)[length%8])))
}
