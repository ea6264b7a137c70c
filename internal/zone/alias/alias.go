// Package alias judges the look-up of a CNAME record's target, for all directives that answer with one.
package alias

import (
	"strings"

	"github.com/keeldns/keeldns/internal/pipeline"
)

// Failure returns why the look-up of a target failed, as when no upstream answered or the query was turned away. The
// client must then get SERVFAIL, since a stub resolver reads a bare CNAME as "no address".
//
// It returns nil where the server has no way to resolve the target, or aliases form a loop. Asking again would not
// help then, and the CNAME is all that there is to say.
func Failure(found *pipeline.Answer) error {
	if found.Err == nil {
		return nil
	}
	if cause := found.Err.Error(); strings.HasPrefix(cause, "no next plugin") || strings.HasPrefix(cause, "too many look-ups") {
		return nil
	}
	return found.Err
}
