// Package follow watches the API server without keeping its objects.
//
// An informer would hold every object, lists them all at once from a server that cannot stream, and waits for ever for a
// right that is missing. None of that fits in 30 MiB, or under the kops manifest's rights.
package follow

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	shortestPause = time.Second
	// longestPause is also how long a new right may go unnoticed.
	longestPause = 30 * time.Second
)

// Stream follows one kind.
type Stream struct {
	client  client.WithWatch
	empty   func() client.ObjectList
	options []client.ListOption
	// start catches up, and gives the resource version to watch from.
	start  func(context.Context) (string, error)
	handle func(watch.EventType, client.Object)
	notify func()

	mu     sync.Mutex
	denial error
}

// Changes calls notify when an object that matters changes, and whenever it may have missed that.
func Changes(c client.WithWatch, kind schema.GroupVersionKind, matters func(client.Object) bool, notify func(), options ...client.ListOption) *Stream {
	s := &Stream{client: c, options: options, notify: notify, empty: func() client.ObjectList { return Names(kind) }}
	s.start = func(ctx context.Context) (string, error) {
		list := s.empty()
		err := c.List(ctx, list, append(options, client.Limit(1))...)
		return list.GetResourceVersion(), err
	}
	s.handle = func(_ watch.EventType, object client.Object) {
		if matters(object) {
			notify()
		}
	}
	return s
}

// Names is an empty list of a kind, for the objects' metadata alone.
func Names(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := new(metav1.PartialObjectMetadataList)
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// Denial is the API server's refusal, for as long as a right is missing.
func (s *Stream) Denial() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.denial
}

func (s *Stream) setDenial(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denial = err
}

// Run follows until the context ends.
func (s *Stream) Run(ctx context.Context) {
	for pause := shortestPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		began := time.Now()
		if err := s.follow(ctx); apierrors.IsForbidden(err) {
			s.setDenial(err)
		}
		if time.Since(began) > longestPause {
			pause = shortestPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (s *Stream) follow(ctx context.Context) error {
	version, err := s.start(ctx)
	for first := true; err == nil; first = false {
		from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true}}
		var watcher watch.Interface
		if watcher, err = s.client.Watch(ctx, s.empty(), append([]client.ListOption{from}, s.options...)...); err != nil {
			break
		}
		if first {
			s.setDenial(nil)
			s.notify()
		}
		began := time.Now()
		if version, err = s.read(watcher, version); time.Since(began) < shortestPause {
			break // A server that ends each watch at once must not be asked in a tight loop.
		}
	}
	return err
}

func (s *Stream) read(watcher watch.Interface, version string) (string, error) {
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(client.Object)
		if !ok || event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		if version = object.GetResourceVersion(); event.Type != watch.Bookmark {
			s.handle(event.Type, object)
		}
	}
	return version, nil
}
