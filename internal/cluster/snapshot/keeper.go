package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/statefile"
)

const (
	// maxAge outlasts a control plane's repair, and Service addresses seldom change within it.
	maxAge = 24 * time.Hour
	// maxSkew allows for a clock that was set back, or a volume that moved to another node.
	maxSkew = time.Hour
	// interval bounds the writes in a cluster that never stops changing.
	interval = 15 * time.Second
	// renewal is how far the time in the file may fall behind while nothing changes.
	renewal = 10 * time.Minute

	prefix = "cluster-"
)

// Keeper saves and restores one Store.
type Keeper struct {
	path, identity string
	store          *cluster.Store
	log            logging.Logger

	savedChanges uint64
	savedAsOf    time.Time
	failing      bool
}

// NewKeeper returns a Keeper for a file in the given folder. Stores that differ in source or Scope get files of their
// own. The source is the Corefile's words for the cluster, and the identity is what they turned out to mean.
func NewKeeper(folder, source, identity string, store *cluster.Store, log logging.Logger) *Keeper {
	sum := sha256.Sum256([]byte(source + "\n" + store.Scope().String()))
	path := filepath.Join(folder, fmt.Sprintf("%s%x", prefix, sum[:6]))
	return &Keeper{path: path, identity: identity, store: store, log: log}
}

// Restore fills the Store from its snapshot, if there is a good one. Call it before the Store's source starts.
func (k *Keeper) Restore() {
	var asOf time.Time
	_, err := statefile.Read(k.path, format(), func(r io.Reader) (err error) {
		asOf, err = decode(r, k.identity, maxAge, k.store)
		return err
	})
	if err == nil {
		k.store.MarkRestored(asOf)
		k.log.Infof("Answering from a snapshot of the cluster, %s old, until the API server has been read: %s",
			time.Since(asOf).Round(time.Second), k.path)
	} else if !errors.Is(err, fs.ErrNotExist) {
		k.setAside(err)
	}
}

func (k *Keeper) setAside(reason error) {
	if aside, err := statefile.SetAside(k.path); err == nil {
		k.log.Warningf("Not using the snapshot of the cluster: %v; it is set aside as %s", reason, aside)
	} else {
		k.log.Warningf("Not using the snapshot of the cluster: %v; it cannot be set aside: %v", reason, err)
	}
}

// Run ends the use of a snapshot that grows too old, and saves the Store from its first sync until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	if !k.awaitSync(ctx) {
		return
	}
	k.save()
	k.removeAbandoned()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		if k.failing || k.store.Changes() != k.savedChanges || k.store.AsOf().Sub(k.savedAsOf) >= renewal {
			k.save()
		}
	}
}

func (k *Keeper) awaitSync(ctx context.Context) bool {
	expiry := time.NewTimer(time.Until(k.store.AsOf().Add(maxAge)))
	defer expiry.Stop()
	for {
		select {
		case <-ctx.Done():
			return k.store.State(cluster.Untracked{}) == cluster.Live
		case <-k.store.Synced():
			return true
		case <-expiry.C:
			if k.store.Expire() {
				k.setAside(fmt.Errorf("it has reached the limit of %s, so cluster names fail until the API server answers", maxAge))
			}
		}
	}
}

func (k *Keeper) save() {
	k.savedChanges, k.savedAsOf = k.store.Changes(), k.store.AsOf()
	err := statefile.Write(k.path, format(), func(w io.Writer) error { return encode(w, k.identity, k.store) })
	if err != nil && !k.failing {
		k.log.Errorf("Cannot save a snapshot of the cluster, and will keep trying: %v", err)
	}
	k.failing = err != nil
}

// removeAbandoned deletes the snapshots of earlier settings, once they are too old to be used.
func (k *Keeper) removeAbandoned() {
	folder := filepath.Dir(k.path)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		hash, ours := strings.CutPrefix(entry.Name(), prefix)
		if !ours || len(hash) != len(filepath.Base(k.path))-len(prefix) || strings.Trim(hash, "0123456789abcdef") != "" {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > maxAge {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}
