package explain

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Unmet returns an error that names the first expectation which the Result does not meet. Each is an Outcome, the data
// of one of the records, or for a query that was Forwarded one of its upstreams.
func (r *Result) Unmet(expectations []string) error {
	var got []string
	for _, record := range r.Records {
		got = append(got, record.Data)
	}
	if hops := r.decisive().Hops; r.Outcome == Forwarded {
		last := hops[len(hops)-1]
		for _, upstream := range last.Upstreams {
			got = append(got, upstream.String())
		}
		got = append(got, last.UpstreamHosts...)
	}
	for _, expected := range expectations {
		if !strings.EqualFold(expected, string(r.Outcome)) && !slices.ContainsFunc(got, func(data string) bool { return same(expected, data) }) {
			return fmt.Errorf("expected %s, and got %s", expected, strings.TrimSpace(string(r.Outcome)+" "+strings.Join(got[:min(len(got), maxRecords)], ", ")))
		}
	}
	return nil
}

// same forgives what does not change the meaning: letter case, spacing, quotes, a final dot, an address's spelling.
func same(expected, data string) bool {
	if address, err := netip.ParseAddr(expected); err == nil {
		other, _ := netip.ParseAddr(data)
		upstream, _ := netip.ParseAddrPort(data)
		return address == cmp.Or(other, upstream.Addr())
	}
	plain := func(text string) string {
		return strings.TrimSuffix(strings.Trim(strings.Join(strings.Fields(text), " "), `"`), ".")
	}
	return strings.EqualFold(plain(expected), plain(data))
}
