//go:build !portable

package tcp

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/quiet"
)

// watcher waits for sockets to become ready. It reports one for as long as it is.
type watcher struct {
	epoll  int
	alarm  int // An eventfd that ends the waiting.
	pacer  *quiet.Pacer
	raw    [64]unix.EpollEvent
	events []event
}

func newWatcher() (*watcher, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	w := &watcher{epoll: epoll}
	if w.alarm, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		_ = unix.Close(epoll)
		return nil, os.NewSyscallError("eventfd", err)
	}
	if err = w.watch(w.alarm, 0, readable); err == nil {
		w.pacer, err = quiet.NewPacer(epoll)
	}
	if err != nil {
		_, _ = unix.Close(epoll), unix.Close(w.alarm)
		return nil, err
	}
	return w, nil
}

func (w *watcher) watch(fd int, was, wanted readiness) error {
	operation, e := unix.EPOLL_CTL_MOD, unix.EpollEvent{Fd: int32(fd)}
	if was == 0 {
		operation = unix.EPOLL_CTL_ADD
	} else if wanted == 0 {
		operation = unix.EPOLL_CTL_DEL // Failures are reported even to one who watches for nothing.
	}
	if wanted&readable != 0 {
		e.Events |= unix.EPOLLIN
	}
	if wanted&writable != 0 {
		e.Events |= unix.EPOLLOUT
	}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(w.epoll, operation, fd, &e))
}

// forget comes before a descriptor is closed, which is all that epoll needs.
func (*watcher) forget(int) {}

// wait returns events that are valid until the next call.
func (w *watcher) wait() (events []event, ended bool) {
	w.pacer.Await(len(w.events))
	w.events = w.events[:0]
	n, _ := unix.EpollWait(w.epoll, w.raw[:], -1) // Only a signal can interrupt it.
	for _, raw := range w.raw[:max(n, 0)] {
		e := event{fd: int(raw.Fd)}
		if e.fd == w.alarm {
			return nil, true
		}
		if raw.Events&^unix.EPOLLOUT != 0 {
			e.ready |= readable
		}
		if raw.Events&^unix.EPOLLIN != 0 {
			e.ready |= writable
		}
		w.events = append(w.events, e)
	}
	return w.events, false
}

func (w *watcher) end() { _, _ = unix.Write(w.alarm, []byte{1, 0, 0, 0, 0, 0, 0, 1}) }

func (w *watcher) close() {
	w.pacer.Close()
	_, _ = unix.Close(w.epoll), unix.Close(w.alarm)
}

func acceptFrom(listening int) (fd int, remote syscall.Sockaddr, err error) {
	return syscall.Accept4(listening, syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC)
}

// preferSuccessor sends new connections to the second listener on a shared port, if there is one. None is then queued
// on the first when that closes, where it would be reset. It is only an improvement, so a failure is ignored.
func preferSuccessor(listening int) {
	second := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: 1}}
	_ = unix.SetsockoptSockFprog(listening, unix.SOL_SOCKET, unix.SO_ATTACH_REUSEPORT_CBPF, &second)
}
