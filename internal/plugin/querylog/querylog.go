// Package querylog is the log directive: it writes a line for each query.
package querylog

import (
	"slices"
	"strings"
	"sync"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/placeholder"
	"github.com/keeldns/keeldns/internal/plugin"
)

const (
	common   = `{remote}:{port} - {>id} "{type} {class} {name} {proto} {size} {>do} {>bufsize}" {rcode} {>rflags} {rsize} {duration}`
	combined = common + ` "{>opcode}"`
)

// Directive returns the log directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "log", Repeats: true, Parse: parse} }

type rule struct {
	zones   dnsname.Zones
	classes []string // Empty for all.
	writer
}

func parse(s *plugin.Setup) plugin.Builder {
	var rules []rule
	for _, line := range s.Lines {
		r := parseRule(line)
		if slices.ContainsFunc(rules, func(earlier rule) bool { return len(r.zones) == 1 && earlier.zones.Contain(r.zones[0]) }) {
			line.Warnf("can never match: only the first log line for a name counts").Hint("put the longer zone first, or merge the two")
		}
		rules = append(rules, r)
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		h := &handler{slices.Clone(rules), next}
		for i := range h.rules {
			h.rules[i].log = env.Log.Plain()
		}
		return h, nil
	}
}

func parseRule(line *corefile.Args) (r rule) {
	format := common
	for line.More() {
		if line.Left() == 1 && strings.Contains(line.Peek(), "{") {
			format = strings.NewReplacer("{common}", common, "{combined}", combined).Replace(line.Word("the format"))
		} else if !line.Accept("") { // An unset variable, which has had its warning.
			r.zones = append(r.zones, line.Zone("the name")...)
		}
	}
	if r.format = placeholder.Parse(format); r.zones == nil {
		r.zones = dnsname.Zones{"."}
	}
	line.Options(corefile.Options{"class": func(o *corefile.Args) {
		for more := true; more; more = o.More() {
			r.classes = append(r.classes, o.OneOf("the class", "all", "success", "denial", "error"))
		}
	}})
	if slices.Contains(r.classes, "all") {
		r.classes = nil
	}
	return r
}

type handler struct {
	rules []rule
	next  pipeline.Handler
}

func (h *handler) Serve(q *pipeline.Query) *pipeline.Answer {
	a := h.next.Serve(q)
	if q.Internal() {
		return a
	}
	for i := range h.rules {
		if r := &h.rules[i]; r.zones.Contain(q.Name) {
			r.arrange(q, a.Kind())
			break
		}
	}
	return a
}

// arrange has the line written once the reply is known, and at each replay.
func (r *rule) arrange(q *pipeline.Query, kind pipeline.Kind) {
	class := "error"
	switch kind {
	case pipeline.Positive, pipeline.Referral:
		class = "success"
	case pipeline.NoName, pipeline.NoData:
		class = "denial"
	}
	if r.classes != nil && !slices.Contains(r.classes, class) {
		return
	}
	q.SetMetadata("log/type", string(kind))
	q.SetMetadata("log/class", class)
	if bound := r.format.Bind(q); bound != r.format {
		q.Observe(&writer{bound, r.log})
	} else {
		q.Observe(&r.writer)
	}
}

type writer struct {
	format *placeholder.Format
	log    logging.Logger
}

var lines = sync.Pool{New: func() any { return new([]byte) }}

func (w *writer) Observe(e *pipeline.Exchange) {
	line := lines.Get().(*[]byte)
	*line = w.format.Append((*line)[:0], e)
	w.log.Line(logging.Info, *line)
	lines.Put(line)
}
