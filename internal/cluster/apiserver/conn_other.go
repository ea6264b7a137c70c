//go:build !linux

package apiserver

import "net"

func quiet(conn net.Conn) net.Conn { return conn }
