//go:build !linux

package listener

import "net"

func preferSuccessor(*net.TCPListener) {}
