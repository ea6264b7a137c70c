// Package cases_test runs the conformance cases in this folder on loopback. docs/testing.md describes them.
package cases_test

import (
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keeldns/keeldns/test/internal/casefile"
	"github.com/keeldns/keeldns/test/internal/loopback"
	"github.com/keeldns/keeldns/test/internal/script"
)

var server = flag.String("server", "", "absolute path of a keeldns to test in place of a fresh build")

func TestCases(t *testing.T) {
	host, err := loopback.NewHost(binary(t))
	if err != nil {
		t.Fatal(err)
	}
	paths, err := casefile.Paths(".")
	if err != nil {
		t.Fatal(err)
	}
	// Cases spend their time asleep, so more of them run at once than t.Parallel would allow.
	slots := make(chan struct{}, min(4*runtime.GOMAXPROCS(0), 16))
	var running sync.WaitGroup
	defer running.Wait()
	for _, path := range paths {
		name := strings.TrimSuffix(path, ".txt")
		c, err := casefile.Read(path)
		if err != nil {
			t.Error(err)
		} else if obstacle := host.Obstacle(c); obstacle != "" {
			t.Logf("%s is left to the lab: it %s", name, obstacle)
		} else {
			slots <- struct{}{}
			running.Go(func() {
				defer func() { <-slots }()
				t.Run(name, func(t *testing.T) {
					options := script.Options{Repeat: 2, Patience: 4 * time.Second, Explain: true}
					if run(t, host, c, options).Explained.Stopped > 0 {
						options.ThroughUpstreams = true
						run(t, host, c, options)
					}
				})
			})
		}
	}
}

// run gives a failed case another try only if the machine stalled under it, since scripts wait for TTLs and timeouts.
func run(t *testing.T, host *loopback.Host, c *casefile.Case, options script.Options) script.Result {
	const tries = 4
	for try := 1; ; try++ {
		stalls := watchForStalls()
		result, err := host.Run(c, options)
		stalled := stalls()
		if err != nil {
			t.Fatal(err)
		}
		failures := strings.Join(result.Failures(), "\n")
		switch {
		case failures == "":
			t.Logf("explained: %+v", result.Explained)
			return result
		case !stalled || try == tries:
			t.Fatalf("\n%s\nthe server's log:\n%s", failures, result.Log)
		}
		t.Logf("the machine stalled during try %d, which failed:\n%s", try, failures)
	}
}

// watchForStalls returns a function that ends the watch and tells whether a short sleep ever overran badly.
func watchForStalls() func() bool {
	// Half of the shortest margin in any script.
	const nap, stall = 5 * time.Millisecond, 50 * time.Millisecond
	verdict := make(chan bool)
	go func() {
		for stalled := false; ; {
			began := time.Now()
			time.Sleep(nap)
			stalled = stalled || time.Since(began) > stall
			select {
			case verdict <- stalled:
				return
			default:
			}
		}
	}()
	return func() bool { return <-verdict }
}

func binary(t *testing.T) string {
	if *server != "" {
		return *server
	}
	const root = "../.."
	// The test cache knows only of the files that this process looks at, not of those that the compiler reads.
	for _, source := range []string{"cmd", "internal", "go.mod"} {
		err := fs.WalkDir(os.DirFS(root), source, func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "keeldns")
	if out, err := exec.Command("go", "build", "-C", root, "-o", path, "./cmd/keeldns").CombinedOutput(); err != nil {
		t.Fatalf("building the server: %v\n%s", err, out)
	}
	return path
}
