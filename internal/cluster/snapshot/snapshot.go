// Package snapshot keeps a copy of a cluster.Store on disk, to answer from after a restart until the API server does.
package snapshot

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/statefile"
)

// The content is a row of strings, each a varint length and that many bytes: the cluster's identity, the Scope, the
// time of the view, and then the records, each with its Kind in a byte before the length.
func format() statefile.Format { return statefile.Format{Name: "cluster", Version: 1} }

// maxString is above anything that etcd stores.
const maxString = 16 << 20

var errMalformed = errors.New("it is malformed")

func encode(w io.Writer, identity string, store *cluster.Store) error {
	// The time is taken first, so that it is never later than the records.
	asOf, out := store.AsOf(), bufio.NewWriter(w)
	put := func(text string) {
		_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(text))))
		_, _ = out.WriteString(text) // Flush reports any error.
	}
	put(identity)
	put(store.Scope().String())
	put(asOf.UTC().Format(time.RFC3339Nano))
	for kind, record := range store.Records() {
		_ = out.WriteByte(byte(kind))
		put(record)
	}
	return out.Flush()
}

// decode fills the Store if the snapshot is meant for it, and no older than maxAge.
func decode(r io.Reader, identity string, maxAge time.Duration, store *cluster.Store) (asOf time.Time, err error) {
	in := &decoder{Reader: bufio.NewReaderSize(r, 64<<10)}
	from, scope := in.next(), in.next()
	asOf, err = time.Parse(time.RFC3339Nano, in.next())
	switch age := time.Since(asOf); {
	case err != nil || in.failed:
		return asOf, errMalformed
	case from != identity:
		return asOf, fmt.Errorf("it is of another cluster: %s, not %s", from, identity)
	case scope != store.Scope().String():
		return asOf, fmt.Errorf("it was made with other settings: %s", scope)
	case age > maxAge:
		return asOf, fmt.Errorf("it is %s old, and the limit is %s", age.Round(time.Second), maxAge)
	case age < -maxSkew:
		return asOf, fmt.Errorf("it is dated %s ahead of the clock", -age.Round(time.Second))
	}
	if !store.Restore(in.records) || in.failed {
		return asOf, errMalformed
	}
	return asOf, nil
}

type decoder struct {
	*bufio.Reader
	buffer []byte
	failed bool
}

func (d *decoder) next() string {
	size, err := binary.ReadUvarint(d)
	if err == nil && size <= maxString {
		d.buffer = append(d.buffer[:0], make([]byte, size)...)
		if _, err = io.ReadFull(d, d.buffer); err == nil {
			return string(d.buffer)
		}
	}
	d.failed = true
	return ""
}

func (d *decoder) records(yield func(cluster.Kind, string) bool) {
	for {
		kind, err := d.ReadByte()
		if err != nil {
			d.failed = !errors.Is(err, io.EOF)
			return
		}
		if record := d.next(); d.failed || !yield(cluster.Kind(kind), record) {
			return
		}
	}
}
