package apiserver

import (
	"io"

	"github.com/keeldns/keeldns/internal/cluster"
)

// The types of watch events.
const (
	added    = "ADDED"
	modified = "MODIFIED"
	deleted  = "DELETED"
	bookmark = "BOOKMARK"
	failed   = "ERROR"
)

// The annotations that matter here.
const (
	listEndAnnotation = "k8s.io/initial-events-end"
	triggerAnnotation = "endpoints.kubernetes.io/last-change-trigger-time"
)

// maxObject is several times what an API server accepts.
const maxObject = 16 << 20

// item is an object as it came. It is valid until the decoder's next one, and so are its strings.
type item struct {
	cluster.Object
	version string
	// endsList marks the bookmark after a streamed list.
	endsList bool
	// triggered is when the change behind an EndpointSlice happened, in RFC 3339.
	triggered string
}

func (it *item) reset() {
	it.Reset(it.Kind)
	it.version, it.endsList, it.triggered = "", false, ""
}

// page is what follows the items of a list.
type page struct {
	ResourceVersion string
	Continue        string
}

// decoder reads one response, an object at a time.
type decoder interface {
	// event reads the next event of a watch. It returns io.EOF at the end, and a *statusError for an event of that sort.
	event(into *item) (eventType string, err error)
	// list reads a list, and calls each after every item.
	list(into *item, each func()) (page, error)
}

func newDecoder(r io.Reader, protobuf bool) decoder {
	if protobuf {
		return newProtobufDecoder(r)
	}
	return newJSONDecoder(r)
}
