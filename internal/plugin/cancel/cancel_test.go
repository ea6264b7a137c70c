package cancel_test

import (
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/cancel"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestDeadline(t *testing.T) {
	for line, want := range map[string]time.Duration{"cancel": 5001 * time.Millisecond, "cancel 2s": 2 * time.Second} {
		var left time.Duration
		s := plugintest.New(t, ". {\n"+line+"\nnext\n}", cancel.Directive(), plugintest.Stub("next", func(q *pipeline.Query) *pipeline.Answer {
			left = q.Deadline.Sub(q.Now)
			return q.Refuse()
		}))
		if reply := s.Expect("A a.test", "REFUSED"); left != want || !reply.Replayed {
			t.Errorf("%s: %s left, replayed %t", line, left, reply.Replayed)
		}
	}
}

func TestEndsWaiting(t *testing.T) {
	s := plugintest.New(t, ". {\ncancel 1ms\nnext\n}", cancel.Directive(), plugintest.Stub("next", func(q *pipeline.Query) *pipeline.Answer {
		q.Await(nil, time.Hour)
		return q.Fail(dns.RcodeServerFailure, nil)
	}))
	s.Expect("A a.test", "SERVFAIL")
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"zero": {"cancel 0s", "Corefile:2: cancel: the timeout must be 1ns or more, not 0s"},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", cancel.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
