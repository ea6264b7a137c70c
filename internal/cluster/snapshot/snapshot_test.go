package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/cluster/manifest"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/statefile"
)

var scope = cluster.Scope{Endpoints: true, Pods: true, Imports: true, PodNames: true, Zones: true, PodLabels: true}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t testing.TB) *cluster.Store {
	store := cluster.NewStore(scope)
	must(t, manifest.Load("testdata/objects.yaml", store))
	return store
}

func contents(store *cluster.Store) (all []string) {
	for kind, record := range store.Records() {
		all = append(all, fmt.Sprintf("%s %q", kind, record))
	}
	slices.Sort(all)
	return all
}

// replica is one run of a server.
type replica struct {
	*Keeper
	output *logging.Output
	text   bytes.Buffer
}

func newReplica(folder string, store *cluster.Store) *replica {
	r := new(replica)
	r.output = logging.NewOutput(&r.text)
	r.Keeper = NewKeeper(folder, "source", "here", store, r.output.Logger())
	return r
}

func (r *replica) logged() string {
	r.output.Flush()
	return r.text.String()
}

func (r *replica) state() cluster.State { return r.store.State(cluster.Untracked{}) }

func (r *replica) start(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	go r.Run(ctx)
	synctest.Wait()
	return func() {
		cancel()
		synctest.Wait()
		r.output.Flush()
	}
}

func restart(folder string) *replica {
	r := newReplica(folder, cluster.NewStore(scope))
	r.Restore()
	r.output.Flush()
	return r
}

// If this fails, the format has changed and needs a new version.
func TestVersion1(t *testing.T) {
	store := cluster.NewStore(scope)
	_, err := statefile.Read("testdata/version-1", format(), func(r io.Reader) error {
		_, err := decode(r, "here", 1<<62, store)
		return err
	})
	must(t, err)
	if got, want := contents(store), contents(sample(t)); !slices.Equal(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestSavesAtOnceThenAtABoundedRateAndAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder, store := t.TempDir(), sample(t)
		stop := newReplica(folder, store).start(t)
		saved := func() bool { return slices.Equal(contents(restart(folder).store), contents(store)) }
		if r := restart(folder); !saved() || r.state() != cluster.Restored || !strings.Contains(r.logged(), "Answering from a snapshot") {
			t.Errorf("after the first sync: state %d, log %q", r.state(), r.logged())
		}
		store.Put(&cluster.Object{Kind: cluster.Namespaces, Name: "second"})
		if time.Sleep(interval / 2); saved() {
			t.Error("a change was saved at once")
		}
		if time.Sleep(interval); !saved() {
			t.Error("a change was not saved")
		}
		store.Put(&cluster.Object{Kind: cluster.Namespaces, Name: "third"})
		if stop(); !saved() {
			t.Error("the last change was not saved")
		}
	})
}

func TestTheAgeIsThatOfTheViewAndNotOfTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder, store := t.TempDir(), sample(t)
		defer newReplica(folder, store).start(t)()
		time.Sleep(time.Hour)
		confirmed := time.Now()
		for _, kind := range scope.Kinds() {
			store.Confirm(kind)
		}
		time.Sleep(time.Hour)
		store.Put(&cluster.Object{Kind: cluster.Namespaces, Name: "late"})
		time.Sleep(time.Hour)
		if got := restart(folder).store.AsOf(); !got.Equal(confirmed) {
			t.Errorf("got %v, want %v", got, confirmed)
		}
	})
}

func TestUselessSnapshotsAreSetAside(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(r *replica) error
		want  string
	}{
		"damaged":         {func(r *replica) error { return os.Truncate(r.path, 200) }, "its checksum does not match"},
		"too old":         {func(*replica) error { time.Sleep(25 * time.Hour); return nil }, "it is 25h0m0s old, and the limit is 24h0m0s"},
		"from the future": {func(r *replica) error { r.store.MarkRestored(time.Now().Add(2 * time.Hour)); r.save(); return nil }, "2h0m0s ahead"},
		"another cluster": {func(r *replica) error { r.identity = "there"; r.save(); return nil }, "it is of another cluster: there, not here"},
		"other selectors": {
			func(r *replica) error { r.store = cluster.NewStore(cluster.Scope{Labels: "a=b"}); r.save(); return nil },
			`it was made with other settings: labels="a=b"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				folder := t.TempDir()
				first := newReplica(folder, sample(t))
				first.save()
				must(t, c.spoil(first))
				r := restart(folder)
				_, err := os.Stat(r.path + ".rejected")
				if r.state() != cluster.Unknown || err != nil || !strings.Contains(r.logged(), c.want) {
					t.Errorf("state %d, %v, log %q", r.state(), err, r.logged())
				}
			})
		})
	}
}

func TestASnapshotExpiresWhileItIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		newReplica(folder, sample(t)).save()
		time.Sleep(maxAge - time.Hour)
		r := restart(folder)
		defer r.start(t)()
		if time.Sleep(59 * time.Minute); r.state() != cluster.Restored {
			t.Error("it expired early")
		}
		if time.Sleep(2 * time.Minute); r.state() != cluster.Unknown || !strings.Contains(r.logged(), "reached the limit of 24h") {
			t.Errorf("state %d, log %q", r.state(), r.logged())
		}

		must(t, manifest.Load(t.TempDir(), r.store))
		if synctest.Wait(); r.state() != cluster.Live || len(contents(r.store)) > 0 || restart(folder).state() != cluster.Restored {
			t.Errorf("after the sync: state %d, objects %s", r.state(), contents(r.store))
		}
	})
}

func TestAFolderThatCannotBeWrittenIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := filepath.Join(t.TempDir(), "state")
		must(t, os.WriteFile(folder, nil, 0o600))
		r := newReplica(folder, sample(t))
		defer r.start(t)()
		time.Sleep(10*interval + time.Second)
		must(t, os.Remove(folder))
		if time.Sleep(interval); strings.Count(r.logged(), "Cannot save") != 1 || restart(folder).state() != cluster.Restored {
			t.Errorf("log %q", r.logged())
		}
	})
}

func TestOnlyOldSnapshotsAreRemoved(t *testing.T) {
	folder, old := t.TempDir(), time.Now().Add(-2*maxAge)
	for name, saved := range map[string]time.Time{"cluster-0123456789ab": old, "cluster-ba9876543210": time.Now(), "cluster-notes": old} {
		must(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
		must(t, os.Chtimes(filepath.Join(folder, name), saved, saved))
	}
	newReplica(folder, cluster.NewStore(scope)).removeAbandoned()
	if left, _ := os.ReadDir(folder); len(left) != 2 || left[0].Name() != "cluster-ba9876543210" {
		t.Errorf("left %v", left)
	}
}

func FuzzDecode(f *testing.F) {
	var seed bytes.Buffer
	must(f, encode(&seed, "here", sample(f)))
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, content []byte) {
		first, second := cluster.NewStore(scope), cluster.NewStore(scope)
		if _, err := decode(bytes.NewReader(content), "here", 1<<62, first); err != nil {
			return
		}
		var again bytes.Buffer
		must(t, encode(&again, "here", first))
		if _, err := decode(&again, "here", maxAge, second); err != nil || !slices.Equal(contents(first), contents(second)) {
			t.Errorf("saved again, it reads as %s, %v", contents(second), err)
		}
	})
}
