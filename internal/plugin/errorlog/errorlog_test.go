package errorlog_test

import (
	"errors"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/errorlog"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestThreeFailures(t *testing.T) {
	fail := plugintest.Stub("fail", func(q *pipeline.Query) *pipeline.Answer {
		return q.Fail(dns.RcodeServerFailure, errors.New("i/o timeout"))
	})
	const (
		one = "plugin/errors: 2 a.test. A: i/o timeout\n"
		sum = "plugin/errors: 3 errors like 'timeout$' occurred in last 1h0m0s\n"
	)
	for option, want := range map[string]string{
		"consolidate 1h refused":                     "[ERROR] " + one + "[ERROR] " + one + "[ERROR] " + one,
		"consolidate 1h timeout$":                    "[ERROR] " + sum,
		"consolidate 1h timeout$ warning show_first": "[WARNING] " + one + "[WARNING] " + sum,
		"consolidate 1h timeout$ debug":              "",
	} {
		s := plugintest.New(t, ". {\nfail\nerrors {\n"+option+"\n}\n}", errorlog.Directive(), fail)
		for range 3 {
			s.Ask("A a.test")
		}
		if s.End(); s.Log() != want {
			t.Errorf("%s: logged %q", option, s.Log())
		}
	}
}
