// Package tap collects a server's dnstap messages and prints them.
package tap

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	dnstap "github.com/dnstap/golang-dnstap"
	"github.com/miekg/dns"
	"google.golang.org/protobuf/proto"
)

// Sink gathers the messages of any number of connections. The zero value is ready for use.
type Sink struct {
	mu        sync.Mutex
	lines     []string
	listeners []net.Listener
}

// Accept reads from every connection that comes to l, until Close.
func (s *Sink) Accept(l net.Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, l)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() { _ = s.Read(conn) }() // A failed handshake shows as missing messages.
		}
	}()
}

// Read shakes hands on conn, then reads from it in the background until the server closes it.
func (s *Sink) Read(conn net.Conn) error {
	reader, err := dnstap.NewReader(conn, &dnstap.ReaderOptions{Bidirectional: true, Timeout: 5 * time.Second})
	if err != nil {
		conn.Close()
		return fmt.Errorf("dnstap handshake: %w", err)
	}
	go func() {
		defer conn.Close()
		frame := make([]byte, 3*dns.MaxMsgSize)
		for {
			n, err := reader.ReadFrame(frame)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.lines = append(s.lines, describe(frame[:n]))
			s.mu.Unlock()
		}
	}()
	return nil
}

// Len is the number of messages that Take would give.
func (s *Sink) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.lines)
}

// Take gives a line for each message since the last call, sorted.
func (s *Sink) Take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := s.lines
	s.lines = nil
	slices.Sort(lines)
	return lines
}

// Close stops accepting connections.
func (s *Sink) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.listeners {
		l.Close()
	}
}

// describe prints a message without what no script can foresee: its times, the client's port and the server's own socket.
func describe(frame []byte) string {
	var envelope dnstap.Dnstap
	if err := proto.Unmarshal(frame, &envelope); err != nil {
		return "malformed: " + err.Error()
	}
	m := envelope.GetMessage()
	words := []string{m.GetType().String(), m.GetSocketProtocol().String()}
	if strings.HasPrefix(words[0], "CLIENT_") {
		words = append(words, "from", net.JoinHostPort(net.IP(m.GetQueryAddress()).String(), "*"))
	} else {
		words = append(words, "to", net.JoinHostPort(net.IP(m.GetResponseAddress()).String(), fmt.Sprint(m.GetResponsePort())))
	}
	for _, field := range [][2]string{
		{"identity", string(envelope.GetIdentity())}, {"version", string(envelope.GetVersion())}, {"extra", string(envelope.GetExtra())},
		{"query", summary(m.GetQueryMessage())}, {"response", summary(m.GetResponseMessage())},
	} {
		if field[1] != "" {
			words = append(words, fmt.Sprintf("%s=%q", field[0], field[1]))
		}
	}
	return strings.Join(words, " ")
}

func summary(wire []byte) string {
	if len(wire) == 0 {
		return ""
	}
	var m dns.Msg
	if err := m.Unpack(wire); err != nil || len(m.Question) != 1 {
		return "malformed"
	}
	text := dns.TypeToString[m.Question[0].Qtype] + " " + m.Question[0].Name
	if m.Response {
		text += fmt.Sprintf(" %s %d", dns.RcodeToString[m.Rcode], len(m.Answer))
	}
	return text
}
