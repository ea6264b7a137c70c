package manifest

import (
	"context"
	"maps"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/textfile"
)

const (
	// settle is how long files must stay the same before they are read, since writing one in place begins by emptying it.
	settle = 10 * time.Millisecond
	// pollInterval is for when the system cannot report changes, as when the folder is gone or inotify is at its limit.
	pollInterval = 250 * time.Millisecond
)

// Follower keeps a Store in step with a file or folder.
type Follower struct {
	path   string
	store  *cluster.Store
	log    logging.Logger
	loaded stamps
	broken bool
}

// Open loads the files, or says what is wrong with them.
func Open(path string, store *cluster.Store, log logging.Logger) (*Follower, error) {
	return &Follower{path: path, store: store, log: log, loaded: stampsOf(path)}, Load(path, store)
}

// Run loads the files again whenever they change, until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	var (
		events <-chan fsnotify.Event
		lost   <-chan error
	)
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		events, lost = watcher.Events, watcher.Errors
	}
	look := time.NewTimer(0)
	defer look.Stop()
	seen, soon := f.loaded, true
	for {
		select {
		case <-ctx.Done():
			return
		case <-events:
		case <-lost:
		case <-look.C:
			// Watching comes before looking, so that no change falls between the two.
			watching, now := watcher != nil && f.watch(watcher), stampsOf(f.path)
			if !now.equal(seen) {
				seen, soon = now, false
				break
			}
			if soon = false; !now.equal(f.loaded) {
				f.reload(now)
			}
			if !watching {
				look.Reset(pollInterval)
			}
			continue
		}
		if !soon {
			soon = true
			look.Reset(settle)
		}
	}
}

// watch watches folders and not files, since editors and ConfigMap volumes replace a file rather than write to it.
// It reports whether every change will be heard of.
func (f *Follower) watch(watcher *fsnotify.Watcher) (complete bool) {
	folders := map[string]bool{filepath.Dir(filepath.Clean(f.path)): true}
	files, err := filesOf(f.path)
	if len(files) != 1 || files[0] != f.path {
		folders[f.path] = true
	}
	for _, file := range files {
		if target, err := filepath.EvalSymlinks(file); err == nil {
			folders[filepath.Dir(target)] = true
		}
	}
	complete = err == nil
	for folder := range folders {
		complete = watcher.Add(folder) == nil && complete
	}
	return complete
}

func (f *Follower) reload(now stamps) {
	err := Load(f.path, f.store)
	if err != nil {
		f.log.Errorf("Keeping the objects as they were: %v", err)
	} else if f.broken {
		f.log.Infof("The objects in %s are in order again", f.path)
	}
	f.loaded, f.broken = now, err != nil
}

type stamps map[string]textfile.Stamp

func stampsOf(path string) stamps {
	files, err := filesOf(path)
	if err != nil {
		files = []string{path} // Unlike an empty folder.
	}
	all := stamps{}
	for _, file := range files {
		all[file] = textfile.StampOf(file)
	}
	return all
}

func (s stamps) equal(other stamps) bool { return maps.EqualFunc(s, other, textfile.Stamp.Equal) }
