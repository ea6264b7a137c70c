//go:build linux

package box

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/keeldns/keeldns/test/internal/wait"
)

// Site is a group of boxes, and all that they leave on the host: one folder, and one cgroup in each hierarchy.
type Site struct {
	Dir     string // Shared by the host and the boxes.
	cgroups []hierarchy
	boxes   []*Box
	sweeper *child
}

// NewSite makes a site with no boxes yet.
func NewSite() (*Site, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("making namespaces needs root")
	}
	parents, err := ownCgroups()
	if err != nil {
		return nil, err
	}
	name := "keeldns-e2e-" + rand.Text()[:8]
	s := &Site{Dir: filepath.Join(os.TempDir(), name)}
	for _, parent := range parents {
		s.cgroups = append(s.cgroups, parent.child(name))
	}
	// The sweeper is there before anything that it has to remove.
	if s.sweeper, err = startChild(job{Sweep: &leftovers{s.Dir, s.cgroups}}, 0); err != nil {
		return nil, fmt.Errorf("starting the sweeper: %w", err)
	}
	err = os.Mkdir(s.Dir, 0o700)
	for _, h := range s.cgroups {
		err = errors.Join(err, h.create(), h.delegate(), h.weighHeavily())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close ends every process in the boxes, and removes the site.
func (s *Site) Close() (err error) {
	for _, b := range s.boxes {
		err = errors.Join(err, b.init.stop())
	}
	return errors.Join(err, s.sweeper.stop())
}

type leftovers struct {
	Dir     string
	Cgroups []hierarchy
}

func (l *leftovers) sweepAtEnd() (err error) {
	_, _ = io.Copy(os.Stdout, os.Stdin) // It ends with the parent, one way or another.
	// A cgroup is busy until the kernel has ended the processes of its box.
	wait.Until(time.Minute, func() bool {
		err = nil
		for _, h := range l.Cgroups {
			err = errors.Join(err, removeCgroup(h.Dir))
		}
		return err == nil
	})
	return errors.Join(err, os.RemoveAll(l.Dir))
}
