//go:build !linux || portable

package tcp

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// watcher waits for sockets to become ready, with poll(2). That is slow for many, but every system has it.
type watcher struct {
	alarm [2]int // A pipe that tells of changes.

	mu      sync.Mutex
	watched map[int]readiness
	ended   bool
}

func newWatcher() (*watcher, error) {
	w := &watcher{watched: map[int]readiness{}}
	if err := unix.Pipe(w.alarm[:]); err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	if err := errors.Join(own(w.alarm[0]), own(w.alarm[1])); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func own(fd int) error {
	unix.CloseOnExec(fd)
	return os.NewSyscallError("fcntl", unix.SetNonblock(fd, true))
}

func (w *watcher) change(apply func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	apply()
	_, _ = unix.Write(w.alarm[1], []byte{0}) // A full pipe rings too.
}

func (w *watcher) watch(fd int, _, wanted readiness) error {
	w.change(func() {
		if w.watched[fd] = wanted; wanted == 0 {
			delete(w.watched, fd)
		}
	})
	return nil
}

func (w *watcher) forget(fd int) { w.change(func() { delete(w.watched, fd) }) }

func (w *watcher) end() { w.change(func() { w.ended = true }) }

func (w *watcher) wait() (events []event, ended bool) {
	_, _ = unix.Read(w.alarm[0], make([]byte, 512))
	fds := []unix.PollFd{{Fd: int32(w.alarm[0]), Events: unix.POLLIN}}
	masks := [...]int16{readable: unix.POLLIN, writable: unix.POLLOUT, readable | writable: unix.POLLIN | unix.POLLOUT}
	w.mu.Lock()
	for fd, wanted := range w.watched {
		fds = append(fds, unix.PollFd{Fd: int32(fd), Events: masks[wanted]})
	}
	ended = w.ended
	w.mu.Unlock()
	if ended {
		return nil, true
	}
	_, _ = unix.Poll(fds, -1) // Only a signal can interrupt it.
	for _, polled := range fds[1:] {
		if polled.Revents&^unix.POLLIN != 0 {
			events = append(events, event{int(polled.Fd), writable})
		}
		if polled.Revents&^unix.POLLOUT != 0 {
			events = append(events, event{int(polled.Fd), readable})
		}
	}
	return events, false
}

func (w *watcher) close() { _, _ = unix.Close(w.alarm[0]), unix.Close(w.alarm[1]) }

func acceptFrom(listening int) (fd int, remote syscall.Sockaddr, err error) {
	if fd, remote, err = syscall.Accept(listening); err != nil {
		return -1, nil, err
	}
	if err = own(fd); err != nil {
		_ = unix.Close(fd)
	}
	return fd, remote, err
}

func preferSuccessor(int) {}
