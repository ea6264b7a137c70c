package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	gorilla "github.com/gorilla/websocket"
	"k8s.io/client-go/transport/websocket"
	"k8s.io/streaming/pkg/httpstream"
)

// In this protocol each message begins with the number of its channel, and each channel with the port.
const (
	channelProtocol           = "v4.channel.k8s.io"
	dataChannel, errorChannel = 0, 1
	portSize                  = 2
)

// Forward makes one connection to a port on a pod's loopback address. The context's deadline bounds only that.
//
// It prefers a plain WebSocket, since the SPDY of a Tunnel takes nearly 1 MiB at each end for compressing its headers.
// That needs the right to get pods/portforward, and a way that passes WebSockets.
func (c *Client) Forward(ctx context.Context, namespace, pod string, port uint16) (net.Conn, error) {
	socket, err := c.openSocket(ctx, namespace, pod, port)
	switch {
	case err == nil:
		return &channel{Conn: socket.NetConn(), socket: socket, port: port}, nil
	case !httpstream.IsUpgradeFailure(err) && !httpstream.IsHTTPSProxyError(err):
		return nil, fmt.Errorf("reaching pod %s/%s: %w", namespace, pod, err)
	}
	tunnel, err := c.Tunnel(ctx, namespace, pod)
	if err != nil {
		return nil, err
	}
	conn, err := tunnel.Dial(port)
	if err != nil {
		tunnel.Close()
		return nil, err
	}
	return soleStream{conn, tunnel}, nil
}

func (c *Client) openSocket(ctx context.Context, namespace, pod string, port uint16) (*gorilla.Conn, error) {
	url := Pods.Request(c, http.MethodGet, namespace).Name(pod).SubResource("portforward").Param("ports", strconv.Itoa(int(port))).Timeout(0).URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url.String(), nil)
	if err != nil {
		return nil, err
	}
	transport, holder, err := websocket.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	return websocket.Negotiate(transport, holder, request, channelProtocol)
}

// soleStream ends its Tunnel with it.
type soleStream struct {
	net.Conn
	tunnel *Tunnel
}

func (s soleStream) Close() error {
	s.Conn.Close()
	return s.tunnel.Close()
}

// channel is the data of a WebSocket, for one reader and one writer at a time.
type channel struct {
	net.Conn // Under the socket.
	socket   *gorilla.Conn
	port     uint16
	unread   []byte
	begun    [errorChannel + 1]bool
}

func (c *channel) Write(p []byte) (int, error) {
	if err := c.socket.WriteMessage(gorilla.BinaryMessage, append([]byte{dataChannel}, p...)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (c *channel) Read(p []byte) (n int, err error) {
	for len(c.unread) == 0 && err == nil {
		c.unread, err = c.next()
	}
	n = copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, err
}

// next returns the data in one message, or the kubelet's complaint.
func (c *channel) next() ([]byte, error) {
	_, message, err := c.socket.ReadMessage()
	if gorilla.IsCloseError(err, gorilla.CloseNormalClosure, gorilla.CloseAbnormalClosure) {
		return nil, io.EOF
	} else if err != nil || len(message) == 0 || message[0] > errorChannel {
		return nil, err
	}
	number, data := message[0], message[1:]
	if !c.begun[number] {
		c.begun[number], data = true, data[min(portSize, len(data)):]
	}
	if number == errorChannel && len(data) > 0 {
		return nil, failureOf(c.port, string(data))
	}
	return data, nil
}
