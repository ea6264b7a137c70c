package template

import (
	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/expression"
	"github.com/keeldns/keeldns/internal/expression/namepattern"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the template directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "template", Repeats: true, Parse: parse}
}

func parse(s *plugin.Setup) plugin.Builder {
	var templates []*template
	lint := newLinter(s)
	for _, line := range s.Lines {
		t := read(line, s)
		if templates = append(templates, t); !line.Failed() {
			lint.check(line, t)
		}
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return &stage{
			templates: templates,
			next:      next,
			matches: env.Metrics.Counters("coredns_template_matches_total", "Queries that a template matched.",
				"server", "zone", "view", "class", "type"),
			renderFailures: env.Metrics.Counters("coredns_template_template_failures_total", "Records whose template failed to run.",
				"server", "zone", "view", "class", "type", "section", "template"),
			parseFailures: env.Metrics.Counters("coredns_template_rr_failures_total", "Templates whose output was not a record.",
				"server", "zone", "view", "class", "type", "section", "template"),
		}, nil
	}
}

func read(line *corefile.Args, s *plugin.Setup) *template {
	t := &template{
		line:        pipeline.RuleOf(line.Directive),
		class:       line.Class("the class"),
		qtype:       line.Type("the type"),
		zones:       line.Zones(s.Zones),
		expressions: expression.Set{HasGroups: true, HasMetadata: s.Has("metadata")},
	}
	records := func(section *[]*record) func(*corefile.Args) {
		return func(option *corefile.Args) {
			for _, text := range option.Some("the record") {
				if r, err := newRecord(option.Name, text); err != nil {
					option.Errorf("%v", err)
				} else {
					*section = append(*section, r)
					warnOfBadRecord(option, t, r)
				}
			}
		}
	}
	line.Options(corefile.Options{
		"match": func(option *corefile.Args) {
			for more := true; more; more = option.More() {
				pattern := namepattern.New(option.Regexp("the regular expression"))
				if cause, fix := pattern.Futile(t.zones); cause != "" && !line.Failed() {
					option.Warnf("%s can never match: %s", pattern, cause).Hint("%s", fix)
				}
				t.patterns = append(t.patterns, pattern)
			}
		},
		"answer":      records(&t.answer),
		"authority":   records(&t.authority),
		"additional":  records(&t.additional),
		"var":         t.expressions.ReadVariable,
		"expr":        t.expressions.ReadCondition,
		"rcode":       func(option *corefile.Args) { t.rcode = option.Rcode("the response code") },
		"fallthrough": func(option *corefile.Args) { t.fall = option.Fallthrough() },
		"ederror": func(option *corefile.Args) {
			t.extendedError = &dns.EDNS0_EDE{InfoCode: uint16(option.Int("the error code", 0, 65535))}
			if option.More() {
				t.extendedError.ExtraText = option.Word("the reason")
			}
		},
		// Older Corefiles ask with this for aliases to be followed, as they always are.
		"upstream": func(option *corefile.Args) {
			if len(option.Rest()) > 0 {
				option.Warnf("aliases are followed through this server, not through these addresses").Hint("delete the line")
			}
		},
	})
	return t
}
