package apiserver

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

var (
	errRestored = errors.New("the API server has gone back")
	errEndless  = errors.New("the list does not end")
)

// statusOf returns the code that the server gave for a failure, or zero.
func statusOf(err error) int {
	if status, answered := errors.AsType[*statusError](err); answered {
		return status.Code
	}
	return 0
}

// down reports whether the server could not be reached, as opposed to being slow to answer.
func down(err error) bool { return errors.Is(err, errUnreachable) && !errors.Is(err, errSilent) }

// turnedAway reports a refusal that says nothing of the request: the same may succeed later, or with a fresh token.
func turnedAway(err error) bool {
	code := statusOf(err)
	return code == http.StatusTooManyRequests || code == http.StatusUnauthorized
}

// placeLost reports whether the server has forgotten our place, or was restored to a time before it.
func placeLost(err error) bool {
	if status, answered := errors.AsType[*statusError](err); answered {
		return status.Code == http.StatusGone || strings.Contains(status.Message, "Too large resource version")
	}
	return errors.Is(err, errRestored)
}

// malformed reports whether something arrived, and could not be read.
func malformed(err error) bool {
	_, badSyntax := errors.AsType[*json.SyntaxError](err)
	_, badType := errors.AsType[*json.UnmarshalTypeError](err)
	return badSyntax || badType || errors.Is(err, errMalformed) || errors.Is(err, errTooLarge)
}
