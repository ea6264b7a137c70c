package apiserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/cluster"
)

const (
	pageSize = 500
	// A watch is renewed after one to two times watchLife, as client-go does, which spreads watchers over API servers.
	watchLife = 5 * time.Minute

	firstPause = 100 * time.Millisecond
	// Trying a server that is down costs it nothing. One that answers and fails may be overloaded.
	longestPauseDown, longestPause = time.Second, 10 * time.Second
	// steady is how long a watch must last for earlier failures to be forgotten.
	steady = 10 * time.Second
	// reminder is the time between log lines about a failure that goes on.
	reminder = time.Minute
)

// follower lists and watches the objects of one kind.
type follower struct {
	*Source
	kind      cluster.Kind
	path      string
	selectors url.Values
	item      item

	// version is where a watch goes on from. While it is empty, a list is needed.
	version []byte
	// paging says that the last streamed list failed, so that the next list is asked for in pages.
	paging bool

	pause      time.Duration
	complained time.Time // Zero unless a failure has been logged and is not over.
}

func newFollower(s *Source, kind cluster.Kind) *follower {
	f := &follower{Source: s, kind: kind, selectors: url.Values{}}
	f.item.Kind = kind
	switch f.path = strings.ToLower(kind.String()) + "s"; kind {
	case cluster.EndpointSlices:
		f.path = "apis/" + kind.Group() + "/v1/" + f.path
	case cluster.ServiceImports:
		f.path = "apis/" + kind.Group() + "/v1alpha1/" + f.path
	default:
		f.path = "api/v1/" + f.path
	}
	if selector := s.store.Scope().Selector(kind); selector != "" {
		f.selectors.Set("labelSelector", selector)
	}
	if kind == cluster.Pods {
		f.selectors.Set("fieldSelector", "status.phase!="+strings.Join(cluster.EndedPhases(), ",status.phase!="))
	}
	return f
}

func (f *follower) run(ctx context.Context) {
	for {
		var err error
		began, wasPaging := time.Now(), f.paging
		if len(f.version) == 0 && f.paging {
			err = f.listPages(ctx)
		} else {
			err = f.watch(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) >= steady && len(f.version) > 0 {
			f.pause = 0
			if _, answered := errors.AsType[*statusError](err); err != nil && !answered && !errors.Is(err, errUnreachable) {
				f.log.Debugf("The watch on %ss broke: %v", f.kind, err) // Load balancers do that. It is news if the next fails too.
				err = nil
			}
		}
		switch {
		case f.paging && !wasPaging:
			f.log.Debugf("Listing %ss in pages, since a streamed list failed: %v", f.kind, err)
		case wasPaging && err == nil: // The watch follows at once.
		default:
			select {
			case <-time.After(f.afterRequest(err)):
			case <-ctx.Done():
				return
			}
		}
	}
}

// afterRequest decides how to go on, and returns how long to wait first.
func (f *follower) afterRequest(err error) time.Duration {
	status, answered := errors.AsType[*statusError](err)
	longest, least := longestPause, time.Duration(0)
	switch {
	case err == nil:
	case answered && (status.Code == http.StatusGone || strings.Contains(status.Message, "Too large resource version")):
		// The server has forgotten our place, or was restored to a time before it.
		f.log.Infof("Listing %ss again: %v", f.kind, err)
		f.version = f.version[:0]
	case answered:
		least = status.retryAfter
		f.complain(err)
	default:
		if errors.Is(err, errUnreachable) {
			longest = longestPauseDown
		}
		f.complain(err)
	}
	pause := min(f.pause, longest)
	f.pause = min(max(2*pause, firstPause), longest)
	return max(least, pause/2) + rand.N(pause/2+1)
}

func (f *follower) complain(err error) {
	if time.Since(f.complained) >= reminder {
		f.complained = time.Now()
		f.log.Warningf("Cannot follow %ss, and will keep trying: %v", f.kind, err)
	}
}

// heard notes that the Store is current.
func (f *follower) heard() {
	f.store.Confirm(f.kind)
	if !f.complained.IsZero() {
		f.complained = time.Time{}
		f.log.Infof("Following %ss again", f.kind)
	}
}

// watch applies events until the server ends the watch. Without a version it starts with a streamed list.
func (f *follower) watch(ctx context.Context) (err error) {
	query, listing := maps.Clone(f.selectors), len(f.version) == 0
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("timeoutSeconds", strconv.Itoa(int((watchLife + rand.N(watchLife)).Seconds())))
	if listing {
		query.Set("sendInitialEvents", "true")
		query.Set("resourceVersionMatch", "NotOlderThan")
		f.store.BeginList(f.kind)
		defer func() { f.paging = listing && blamesStreaming(err) }()
	} else {
		query.Set("resourceVersion", string(f.version))
	}
	response, err := f.client.get(ctx, f.path, query, f.patience)
	if err != nil {
		return err
	}
	defer response.Close()
	if !listing {
		f.heard()
	}
	for events := newDecoder(response, response.protobuf); ; {
		eventType, err := events.event(&f.item)
		switch {
		case err == nil:
		case !listing && (errors.Is(err, io.EOF) || errors.Is(err, errSilent)):
			// A quiet watch cannot be told from a dead one, and a new one from the same place loses nothing.
			return nil
		default:
			return unexpected(err)
		}
		if err := f.apply(eventType, listing); err != nil {
			return err
		}
		if listing && eventType == bookmark {
			if !f.item.endsList {
				return errors.New("the server took the request for a plain watch")
			}
			listing = false
			f.store.EndList(f.kind)
		}
		if !listing {
			f.version = append(f.version[:0], f.item.version...)
			f.heard()
		}
	}
}

// blamesStreaming reports whether a list in pages might get past the error of a streamed one.
func blamesStreaming(err error) bool {
	status, answered := errors.AsType[*statusError](err)
	if answered {
		return status.Code != http.StatusTooManyRequests && status.Code != http.StatusUnauthorized
	}
	return !errors.Is(err, errUnreachable)
}

func (f *follower) apply(eventType string, listing bool) error {
	switch eventType {
	case added, modified:
		f.store.Put(&f.item.Object)
	case deleted:
		f.store.Delete(&f.item.Object)
	case bookmark:
		return nil
	default:
		return fmt.Errorf("%w: an event of type %.20q", errMalformed, eventType)
	}
	if f.kind == cluster.EndpointSlices && !listing {
		f.measure(&f.item)
	}
	return nil
}

// listPages is for servers that cannot stream a list.
func (f *follower) listPages(ctx context.Context) error {
	f.paging = false
	query := maps.Clone(f.selectors)
	query.Set("limit", strconv.Itoa(pageSize))
	f.store.BeginList(f.kind)
	for {
		response, err := f.client.get(ctx, f.path, query, f.patience)
		if err != nil {
			return err
		}
		page, err := newDecoder(response, response.protobuf).list(&f.item, func() { f.store.Put(&f.item.Object) })
		response.Close()
		switch {
		case err != nil:
			return unexpected(err)
		case page.ResourceVersion == "":
			return fmt.Errorf("%w: the list has no resourceVersion", errMalformed)
		case page.Continue == "":
			f.version = append(f.version[:0], page.ResourceVersion...)
			f.store.EndList(f.kind)
			return nil
		}
		query.Set("continue", page.Continue)
	}
}
