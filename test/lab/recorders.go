//go:build linux

package main

import (
	"net"
	"strings"
	"sync/atomic"
	"time"

	dnstap "github.com/dnstap/golang-dnstap"
	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

// recorder starts to count the queries of which a server keeps a record.
type recorder func() (count func(*process.Process) int, stop func())

func logLines() (count func(*process.Process) int, stop func()) {
	return func(server *process.Process) int { return strings.Count(server.Log(), "\n") }, func() {}
}

const collectorAddress = "127.0.0.1:6000"

// tappedQueries is a dnstap collector. It does not decode the messages, which would make it the slowest part.
func tappedQueries() (count func(*process.Process) int, stop func()) {
	var messages atomic.Int64
	listener := must.Get(net.Listen("tcp", collectorAddress))
	collect := func(conn net.Conn) {
		defer conn.Close()
		reader, err := dnstap.NewReader(conn, &dnstap.ReaderOptions{Bidirectional: true, Timeout: 5 * time.Second})
		for frame := make([]byte, 3*dns.MaxMsgSize); err == nil; {
			if _, err = reader.ReadFrame(frame); err == nil {
				messages.Add(1)
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go collect(conn)
		}
	}()
	return func(*process.Process) int { return int(messages.Load()) / 2 }, func() { listener.Close() }
}
