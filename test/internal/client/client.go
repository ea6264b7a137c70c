// Package client asks a server as a pod would, and prints what comes back.
package client

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/internal/selfsigned"
)

// Route says how a query travels, in the terms of a case.
type Route struct {
	Network string // "udp" or "tcp".
	From    string // The pod's address; empty for the usual one.
	V6      bool
	Port    int
}

// DialFunc opens a connection from a pod to the server.
type DialFunc func(route Route, timeout time.Duration) (net.Conn, error)

// Client carries out the steps of a script that speak DNS.
type Client struct {
	Dial        DialFunc
	Certificate *selfsigned.Certificate
}

// Exchange sends one message from a new socket and returns the reply.
func Exchange(dial DialFunc, route Route, packet []byte, timeout time.Duration) ([]byte, error) {
	conn, err := send(dial, route, nil, packet, timeout)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return receive(conn)
}

// send opens a connection, encrypted where config is not nil, and writes one message to it.
func send(dial DialFunc, route Route, config *tls.Config, packet []byte, timeout time.Duration) (*dns.Conn, error) {
	raw, err := dial(route, timeout)
	if err != nil {
		return nil, err
	}
	if config != nil {
		raw = tls.Client(raw, config)
	}
	conn := &dns.Conn{Conn: raw}
	if err = conn.SetDeadline(time.Now().Add(timeout)); err == nil {
		_, err = conn.Write(packet)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func receive(conn *dns.Conn) ([]byte, error) {
	buffer := make([]byte, dns.MaxMsgSize)
	n, err := conn.Read(buffer)
	return buffer[:n], err
}
