// Package alias judges the look-up of a CNAME record's target, for all directives that answer with one.
package alias

import (
	"errors"

	"github.com/keeldns/keeldns/internal/pipeline"
)

// Failure returns why the look-up of a target failed, as when no upstream answered or the query was turned away. The
// client must then get SERVFAIL, since a stub resolver reads a bare CNAME as "no address".
//
// It returns nil where the server has no way to resolve the target, or aliases form a loop. Asking again would not
// help then, and the CNAME is all that there is to say.
func Failure(found *pipeline.Answer) error {
	if errors.Is(found.Err, pipeline.ErrUnanswered) || errors.Is(found.Err, pipeline.ErrTooManyLookups) {
		return nil
	}
	return found.Err
}
