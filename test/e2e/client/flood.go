package main

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
)

// flood asks for a name's address so many times, as fast as the server answers, and fails unless each reply has one.
// A "*" in the name is replaced by a number that never repeats.
func flood(server, name, countText string) error {
	const batch, window = 32, 128
	count, err := strconv.Atoi(countText)
	if err != nil {
		return err
	}
	conn, err := net.Dial("udp", server)
	if err != nil {
		return err
	}
	defer conn.Close()
	socket, out, in := ipv4.NewPacketConn(conn.(*net.UDPConn)), messages(batch), messages(window)
	for sent, answered := 0, 0; answered < count; {
		for sent < count && sent-answered <= window-batch {
			due := out[:min(batch, count-sent)]
			for i := range due {
				if sent+i < batch || strings.Contains(name, "*") {
					question := new(dns.Msg).SetQuestion(strings.Replace(name, "*", fmt.Sprint("n", sent+i), 1), dns.TypeA)
					if due[i].Buffers[0], err = question.Pack(); err != nil {
						return err
					}
				}
			}
			n, err := socket.WriteBatch(due, 0)
			if err != nil {
				return err
			}
			sent += n
		}
		if err := conn.SetReadDeadline(time.Now().Add(5 * time.Second)); err != nil {
			return err
		}
		n, err := socket.ReadBatch(in, 0)
		if err != nil {
			return fmt.Errorf("after %d answers: %w", answered, err)
		}
		for _, reply := range in[:n] {
			if header := reply.Buffers[0]; header[3]&15 != dns.RcodeSuccess || header[7] == 0 {
				return fmt.Errorf("after %d answers: a reply with no address: %x", answered, header[:reply.N])
			}
		}
		answered += n
	}
	return nil
}

func messages(count int) []ipv4.Message {
	list := make([]ipv4.Message, count)
	for i := range list {
		list[i].Buffers = [][]byte{make([]byte, dns.MinMsgSize)}
	}
	return list
}
