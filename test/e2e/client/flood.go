package main

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/miekg/dns"
)

// flood asks for a name's address so many times, as fast as the server answers, and fails unless each reply has one.
// A "*" in the name is replaced by a number that never repeats.
//
// It polls its socket. If it slept there, the kernel would charge the server for waking it at each reply, which for a
// fast server is a quarter of its time.
func flood(server, name, countText string) error {
	const batch, window, pause, patience = 32, 128, 100 * time.Microsecond, 5 * time.Second
	count, err := strconv.Atoi(countText)
	if err != nil {
		return err
	}
	pack := func(n int) ([]byte, error) {
		return new(dns.Msg).SetQuestion(strings.Replace(name, "*", fmt.Sprintf("n%09d", n), 1), dns.TypeA).Pack()
	}
	query, err := pack(0)
	if err != nil {
		return err
	}
	socket, err := dialInSegments(server, len(query))
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	out, reply, heard := []byte(nil), make([]byte, dns.MinMsgSize), time.Now()
	for sent, answered := 0, 0; answered < count; {
		for sent < count && sent-answered <= window-batch {
			out = out[:0]
			for range min(batch, count-sent) {
				if strings.Contains(name, "*") {
					query, _ = pack(sent) // As sound as the first.
				}
				out, sent = append(out, query...), sent+1
			}
			if _, err := syscall.Write(socket, out); err != nil {
				return err
			}
		}
		switch size, err := syscall.Read(socket, reply); {
		case errors.Is(err, syscall.EAGAIN) && time.Since(heard) < patience:
			time.Sleep(pause)
		case err != nil:
			return fmt.Errorf("after %d answers: %w", answered, err)
		case reply[3]&15 != dns.RcodeSuccess || reply[7] == 0:
			return fmt.Errorf("after %d answers: a reply with no address: %x", answered, reply[:size])
		default:
			answered, heard = answered+1, time.Now()
		}
	}
	return nil
}

// dialInSegments returns a socket that Go's poller does not watch. The kernel carries each write as one packet, and cuts
// it into datagrams of the given size at the server's socket, so that sending is not what limits the flood.
func dialInSegments(server string, size int) (socket int, err error) {
	const udpSegment = 103 // Linux's UDP_SEGMENT.
	to, err := netip.ParseAddrPort(server)
	if err != nil {
		return 0, err
	}
	if socket, err = syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0); err != nil {
		return 0, err
	}
	return socket, errors.Join(
		syscall.SetNonblock(socket, true),
		syscall.SetsockoptInt(socket, syscall.IPPROTO_UDP, udpSegment, size),
		syscall.Connect(socket, &syscall.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}))
}
