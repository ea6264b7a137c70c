package apiserver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/keeldns/keeldns/internal/cluster"
)

const (
	pageSize = 500
	// pageTries is how often a later page may fail before a first list turns to the server's cache.
	pageTries = 3
)

// listing says how a follower asks for its next list.
type listing struct {
	// paging says in pages, rather than as a stream.
	paging bool
	// stalls says that a streamed list never ended. That takes long to find out, so it is not tried again.
	stalls bool
	// cached says that the server's cache will do, which it can serve while etcd is down.
	cached bool
	// next is the token of the page to go on with, and failures counts the tries at that page.
	next     string
	failures int
}

// startOver forgets all but what is known of the server for good.
func (l *listing) startOver() { *l = listing{paging: l.stalls, stalls: l.stalls} }

// streamList runs a watch that begins with all objects.
func (f *follower) streamList(ctx context.Context, query url.Values) error {
	query.Set("sendInitialEvents", "true")
	query.Set("resourceVersionMatch", "NotOlderThan")
	response, err := f.client.get(ctx, f.path, query, f.timing.streamSilence)
	if err != nil {
		return f.streamFailed(err)
	}
	defer response.Close()
	events := newDecoder(response, response.protobuf)
	limit := time.AfterFunc(f.timing.stream, func() { response.cancel(errEndless) })
	err = f.readStream(events)
	if limit.Stop(); err != nil {
		f.stalls = errors.Is(err, errSilent) || errors.Is(err, errEndless)
		return f.streamFailed(err)
	}
	f.endList(f.item.version)
	f.heard()
	response.patience = f.timing.silence
	return f.follow(events)
}

func (f *follower) readStream(events decoder) error {
	f.store.BeginList(f.kind)
	for {
		eventType, err := events.event(&f.item)
		if err == nil {
			err = f.apply(eventType)
		}
		switch {
		case err != nil:
			return unexpected(err)
		case eventType != bookmark:
		case f.item.endsList:
			return nil
		default:
			return fmt.Errorf("%w: the server took the request for a plain watch", errEndless)
		}
	}
}

// streamFailed turns to pages if those might get past the error, which it returns.
func (f *follower) streamFailed(err error) error {
	f.paging, f.cached = !down(err) && !turnedAway(err), f.needsCache(err)
	return err
}

// needsCache reports whether a list may have failed for want of etcd, while any view would be better than none.
func (f *follower) needsCache(err error) bool {
	return (statusOf(err) >= http.StatusInternalServerError || errors.Is(err, errSilent)) &&
		f.store.State(cluster.Untracked{}) == cluster.Unknown
}

func (f *follower) endList(version string) {
	f.advance(version)
	f.startOver()
	f.store.EndList(f.kind)
}

// listPages is for servers that cannot stream a list. After a passing failure, it goes on where it was.
func (f *follower) listPages(ctx context.Context) error {
	for {
		query := maps.Clone(f.selectors)
		query.Set("limit", strconv.Itoa(pageSize))
		if f.next != "" {
			query.Set("continue", f.next)
		} else if f.store.BeginList(f.kind); f.cached {
			query.Set("resourceVersion", "0")
		}
		page, err := f.getPage(ctx, query, f.timing.silence, func() { f.store.Put(&f.item.Object) })
		if err != nil {
			f.pageFailed(err)
			return err
		}
		if page.Continue == "" {
			f.endList(page.ResourceVersion)
			return nil
		}
		if f.failures > 0 {
			f.pause = 0 // Or a long list from a busy server would crawl.
		}
		f.next, f.failures = page.Continue, 0
	}
}

func (f *follower) pageFailed(err error) {
	f.failures++
	switch code := statusOf(err); {
	case f.needsCache(err) && (f.next == "" || f.failures >= pageTries):
		f.cached, f.next, f.failures = true, "", 0
	case placeLost(err), malformed(err), code != 0 && code < http.StatusInternalServerError && !turnedAway(err):
		f.startOver()
	}
}

func (f *follower) getPage(ctx context.Context, query url.Values, patience time.Duration, each func()) (page, error) {
	response, err := f.client.get(ctx, f.path, query, patience)
	if err != nil {
		return page{}, err
	}
	defer response.Close()
	found, err := newDecoder(response, response.protobuf).list(&f.item, each)
	if err == nil && found.ResourceVersion == "" {
		err = fmt.Errorf("%w: the list has no resourceVersion", errMalformed)
	}
	return found, unexpected(err)
}
