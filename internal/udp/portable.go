//go:build !linux || portable

package udp

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// Socket is a serving socket.
type Socket struct {
	conn   *net.UDPConn
	local  netip.AddrPort
	failed atomic.Int64
}

// Listen opens one socket for each family, whatever the count, since only Linux spreads datagrams over several.
// An address with the zero Addr stands for all, of both families.
func Listen(address netip.AddrPort, _, buffer int) (sockets []*Socket, err error) {
	if address.Addr().IsValid() {
		s, err := listen(address, buffer)
		if err != nil {
			return nil, err
		}
		return []*Socket{s}, nil
	}
	inet4, err := listen(netip.AddrPortFrom(netip.IPv4Unspecified(), address.Port()), buffer)
	if err != nil {
		return nil, err
	}
	inet6, err := listen(netip.AddrPortFrom(netip.IPv6Unspecified(), inet4.Port()), buffer)
	if errors.Is(err, syscall.EAFNOSUPPORT) {
		return []*Socket{inet4}, nil
	} else if err != nil {
		inet4.Close()
		return nil, err
	}
	return []*Socket{inet4, inet6}, nil
}

func listen(address netip.AddrPort, buffer int) (*Socket, error) {
	network := "udp6"
	if address.Addr().Is4() {
		network = "udp4"
	}
	conn, err := (&net.ListenConfig{Control: SharePort}).ListenPacket(context.Background(), network, address.String())
	if err != nil {
		return nil, err
	}
	s := &Socket{conn: conn.(*net.UDPConn), local: unmapped(conn.LocalAddr().(*net.UDPAddr).AddrPort())}
	_ = s.conn.SetReadBuffer(buffer) // The system's default will do.
	if address.Addr().Is4() {
		err = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
	} else {
		err = ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Port is the port that the socket is bound to.
func (s *Socket) Port() uint16 { return s.local.Port() }

// Stop makes Batch.Read fail once it has had a moment to give what is queued. Replies can be sent until Close.
func (s *Socket) Stop() { _ = s.conn.SetReadDeadline(time.Now().Add(20 * time.Millisecond)) }

// Close closes the socket.
func (s *Socket) Close() { _ = s.conn.Close() }

// Queue sends a reply at once, from the address that was asked.
func (s *Socket) Queue(reply []byte, remote, local netip.AddrPort) {
	var control []byte
	if wildcard := s.local.Addr().IsUnspecified(); wildcard && local.Addr().Is4() {
		control = (&ipv4.ControlMessage{Src: local.Addr().AsSlice()}).Marshal()
	} else if wildcard {
		control = (&ipv6.ControlMessage{Src: local.Addr().AsSlice()}).Marshal()
	}
	if _, _, err := s.conn.WriteMsgUDPAddrPort(reply, control, remote); err != nil {
		s.failed.Add(1)
	}
}

// Flush returns how many replies the system would not take since the last call.
func (s *Socket) Flush() (failed int) { return int(s.failed.Swap(0)) }

// Lane is for Linux only.
func (*Socket) Lane(netip.Addr, netip.AddrPort, int) (*Socket, error) {
	return nil, errors.ErrUnsupported
}

// Batch reads from a Socket and answers on it. It belongs to one goroutine.
type Batch struct {
	socket    *Socket
	datagrams [1]Datagram
	buffer    [MaxQuery]byte
	control   [128]byte
}

// NewBatch returns a Batch for the socket.
func (s *Socket) NewBatch() *Batch { return &Batch{socket: s} }

// Crowded is never true, since the system does not tell.
func (*Batch) Crowded() bool { return false }

// Read waits for a datagram, which is valid until the next Read. After Stop it ends with net.ErrClosed.
func (b *Batch) Read() ([]Datagram, error) {
	n, controlSize, _, remote, err := b.socket.conn.ReadMsgUDPAddrPort(b.buffer[:], b.control[:])
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, net.ErrClosed
	} else if err != nil {
		return nil, err
	}
	var (
		inet4 ipv4.ControlMessage
		inet6 ipv6.ControlMessage
		asked net.IP
		local = b.socket.local
	)
	if local.Addr().Is4() && inet4.Parse(b.control[:controlSize]) == nil {
		asked = inet4.Dst
	} else if inet6.Parse(b.control[:controlSize]) == nil {
		asked = inet6.Dst
	}
	if ip, ok := netip.AddrFromSlice(asked); ok {
		local = netip.AddrPortFrom(ip.Unmap(), local.Port())
	}
	b.datagrams[0] = Datagram{Data: b.buffer[:n], Remote: unmapped(remote), Local: local}
	return b.datagrams[:], nil
}

// Answer sends the Reply of the datagram from the last Read, and returns how many the system would not take.
func (b *Batch) Answer() (failed int) {
	if d := &b.datagrams[0]; len(d.Reply) > 0 {
		b.socket.Queue(d.Reply, d.Remote, d.Local)
	}
	return b.socket.Flush()
}

// Poller opens Conns, each of which has a goroutine to read from it.
type Poller struct{}

// NewPoller returns a Poller.
func NewPoller() (*Poller, error) { return new(Poller), nil }

// Run returns when ctx ends.
func (*Poller) Run(ctx context.Context) { <-ctx.Done() }

// Conn is a socket with a random port that talks to one peer. The kernel drops what others send to it.
type Conn struct {
	conn    *net.UDPConn
	receive Receiver
	failure atomic.Pointer[error]
}

// Dial opens a Conn. The source may be the zero Addr.
func (*Poller) Dial(remote netip.AddrPort, source netip.Addr, receive Receiver) (*Conn, error) {
	conn, err := net.DialUDP("udp", &net.UDPAddr{IP: source.AsSlice(), Zone: source.Zone()}, net.UDPAddrFromAddrPort(remote))
	if err != nil {
		return nil, err
	}
	go func() {
		buffer := make([]byte, MaxReply)
		for {
			n, err := conn.Read(buffer)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			receive(buffer[:n], err, nil)
		}
	}()
	return &Conn{conn: conn, receive: receive}, nil
}

// Local is the Conn's own address.
func (c *Conn) Local() netip.AddrPort { return unmapped(c.conn.LocalAddr().(*net.UDPAddr).AddrPort()) }

// Queue sends a datagram at once.
func (c *Conn) Queue(packet []byte) {
	if _, err := c.conn.Write(packet); err != nil {
		c.failure.Store(&err)
	}
}

// Flush tells the Receiver of a failure since the last call.
func (c *Conn) Flush() {
	if err := c.failure.Swap(nil); err != nil {
		c.receive(nil, *err, nil)
	}
}

// Close closes the Conn. Its Receiver may still get what had been read.
func (c *Conn) Close() { _ = c.conn.Close() }
