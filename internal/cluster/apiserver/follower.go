package apiserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/cluster"
)

const (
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
	// doubted says that the server may have been restored to a time before version.
	doubted bool
	listing

	pause time.Duration

	mu         sync.Mutex // A timer may call heard.
	complained time.Time  // Zero unless a failure has been logged and is not over.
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
		began, listing := time.Now(), len(f.version) == 0
		paged, streamed := listing && f.paging, listing && !f.paging
		var err error
		switch {
		case paged:
			err = f.listPages(ctx)
		case streamed:
			err = f.watch(ctx)
		default:
			err = f.resume(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) >= steady && len(f.version) > 0 {
			f.pause = 0
			if err != nil && statusOf(err) == 0 && !errors.Is(err, errUnreachable) && !malformed(err) {
				f.log.Debugf("The watch on %ss broke: %v", f.kind, err) // Load balancers do that. It is news if the next fails too.
				err = nil
			}
		}
		switch {
		case streamed && f.paging:
			f.log.Debugf("Listing %ss in pages, since a streamed list failed: %v", f.kind, err)
		case paged && err == nil: // The watch follows at once.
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
	longest, least := longestPause, time.Duration(0)
	if status, answered := errors.AsType[*statusError](err); answered {
		least = status.retryAfter
	} else if errors.Is(err, errUnreachable) {
		longest, f.doubted = longestPauseDown, true
	}
	switch {
	case err == nil:
	case len(f.version) > 0 && (placeLost(err) || malformed(err)): // A watch from the same place would fail alike.
		f.log.Infof("Listing %ss again: %v", f.kind, err)
		f.version = f.version[:0]
	default:
		f.complain(err)
	}
	pause := min(f.pause, longest)
	f.pause = min(max(2*pause, firstPause), longest)
	return max(least, pause/2) + rand.N(pause/2+1)
}

func (f *follower) complain(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.complained) >= reminder {
		f.complained = time.Now()
		f.log.Warningf("Cannot follow %ss, and will keep trying: %v", f.kind, err)
	}
}

// heard notes that the Store is current.
func (f *follower) heard() {
	f.store.Confirm(f.kind)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.complained.IsZero() {
		f.complained = time.Time{}
		f.log.Infof("Following %ss again", f.kind)
	}
}

// resume goes on watching. A server accepts a watch from a version that it has not reached, and then says nothing, so
// in doubt it is first asked where it stands.
func (f *follower) resume(ctx context.Context) error {
	if f.doubted {
		// If it answers but cannot tell, etcd may be down, and a watch works all the same.
		if err := f.checkVersion(ctx); errors.Is(err, errRestored) || down(err) {
			return err
		}
	}
	return f.watch(ctx)
}

func (f *follower) checkVersion(ctx context.Context) error {
	// With selectors, the server might read every object to find one.
	page, err := f.getPage(ctx, url.Values{"limit": {"1"}}, f.timing.check, func() {})
	if err != nil {
		return err
	}
	theirs, theirErr := strconv.ParseUint(page.ResourceVersion, 10, 64)
	ours, ourErr := strconv.ParseUint(string(f.version), 10, 64)
	if theirErr == nil && ourErr == nil && theirs < ours {
		return fmt.Errorf("%w from version %d to %d", errRestored, ours, theirs)
	}
	return nil
}

// watch applies events until the server ends the watch. Without a version it starts with a streamed list.
func (f *follower) watch(ctx context.Context) error {
	query := maps.Clone(f.selectors)
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("timeoutSeconds", strconv.Itoa(int((watchLife + rand.N(watchLife)).Seconds())))
	if len(f.version) == 0 {
		return f.streamList(ctx, query)
	}
	query.Set("resourceVersion", string(f.version))
	f.doubted = false
	response, err := f.client.get(ctx, f.path, query, f.timing.silence)
	if err != nil {
		return err
	}
	defer response.Close()
	// The server says 200 before it knows whether it can serve the watch.
	defer time.AfterFunc(f.timing.accepted, f.heard).Stop()
	f.doubted = true // Until it says something.
	return f.follow(newDecoder(response, response.protobuf))
}

// follow applies the changes that a watch brings.
func (f *follower) follow(events decoder) error {
	for {
		eventType, err := events.event(&f.item)
		if errors.Is(err, io.EOF) || errors.Is(err, errSilent) {
			return nil // A quiet watch cannot be told from a dead one, and a new one from the same place loses nothing.
		}
		if err == nil {
			err = f.apply(eventType)
		}
		if err != nil {
			return err
		}
		if f.kind == cluster.EndpointSlices && eventType != bookmark {
			f.measure(&f.item)
		}
		f.advance(f.item.version)
		f.heard()
	}
}

func (f *follower) advance(version string) {
	f.version, f.doubted = append(f.version[:0], version...), false
}

func (f *follower) apply(eventType string) error {
	switch eventType {
	case added, modified:
		f.store.Put(&f.item.Object)
	case deleted:
		f.store.Delete(&f.item.Object)
	case bookmark:
	default:
		return fmt.Errorf("%w: an event of type %.20q", errMalformed, eventType)
	}
	return nil
}
