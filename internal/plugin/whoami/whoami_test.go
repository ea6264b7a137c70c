package whoami_test

import (
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/whoami"
)

func TestTellsEachClientItsOwnAddress(t *testing.T) {
	s := plugintest.New(t, ". {\nwhoami\n}", whoami.Directive())
	s.Expect("A a.test", "NOERROR aa; ar a.test. 0 IN A 10.244.0.2; ar _udp.a.test. 0 IN SRV 0 0 40000 .")
	s.Expect("A a.test", "NOERROR aa; ar a.test. 0 IN A 10.244.0.3; ar _udp.a.test. 0 IN SRV 0 0 40000 .", plugintest.From("10.244.0.3"))
	s.Expect("NS .", "NOERROR aa; ar . 0 IN AAAA fd00::2; ar _tcp. 0 IN SRV 0 0 40000 .", plugintest.From("fd00::2"), plugintest.TCP)
	long := strings.Repeat("a.", 125)
	s.Expect("A "+long, "NOERROR aa; ar "+long+" 0 IN A 10.244.0.2")
}
