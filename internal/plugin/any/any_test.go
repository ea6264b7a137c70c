package anyquery_test

import (
	"testing"

	"github.com/keeldns/keeldns/internal/pipeline"
	anyquery "github.com/keeldns/keeldns/internal/plugin/any"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestAnswersOnlyANY(t *testing.T) {
	s := plugintest.New(t, ". {\nany\nnext\n}", anyquery.Directive(), plugintest.Stub("next", (*pipeline.Query).Refuse))
	s.Expect("A a.test", "REFUSED")
	if !s.Expect("ANY a.test", `NOERROR; an a.test. 8482 IN HINFO "ANY obsoleted" "See RFC 8482"`).Replayed {
		t.Error("not replayed")
	}
}
