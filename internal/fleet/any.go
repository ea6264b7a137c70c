package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// headStart is how long a server has alone, before the next is tried beside it.
const headStart = time.Second

// OpenAny connects to one of the servers, and prefers the earlier ones. It gives nil and no error if there are none.
func OpenAny(ctx context.Context, servers []Server) (*Session, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		index   int
		session *Session
		err     error
	}
	attempts, returned := make(chan attempt), make(chan struct{})
	defer close(returned)
	try := func(index int) {
		session, err := servers[index].Open(ctx)
		select {
		case attempts <- attempt{index, session, err}:
		case <-returned:
			if session != nil {
				session.Close()
			}
		}
	}
	failures := make([]error, len(servers))
	for started, failed := 0, 0; failed < len(servers); {
		var nextsTurn <-chan time.Time
		if started < len(servers) {
			go try(started)
			started, nextsTurn = started+1, time.After(headStart)
		}
		select {
		case <-nextsTurn:
		case a := <-attempts:
			if _, forbidden := errors.AsType[*Forbidden](a.err); a.err == nil || forbidden {
				return a.session, a.err
			}
			failures[a.index] = fmt.Errorf("cannot look into %s: %w", servers[a.index].Title(), a.err)
			failed++
		}
	}
	return nil, errors.Join(failures...)
}
