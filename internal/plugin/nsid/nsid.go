// Package nsid tells clients that ask for it which server replied (RFC 5001).
package nsid

import (
	"cmp"
	"encoding/hex"
	"os"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the nsid directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "nsid", Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	host, _ := os.Hostname()
	id := hex.EncodeToString([]byte(cmp.Or(strings.Join(s.Line().Rest(), " "), host, "localhost")))
	return func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return pipeline.HandlerFunc(func(q *pipeline.Query) *pipeline.Answer {
			a := next.Serve(q)
			if slices.ContainsFunc(q.Options, isNSID) {
				a.Options = append(slices.DeleteFunc(a.Options, isNSID), &dns.EDNS0_NSID{Code: dns.EDNS0NSID, Nsid: id})
			}
			return a
		}), nil
	}
}

func isNSID(option dns.EDNS0) bool { return option.Option() == dns.EDNS0NSID }
