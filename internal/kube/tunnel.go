package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Tunnel reaches the TCP ports on one pod's loopback address. It needs the right to create pods/portforward, and
// unlike kubectl port-forward it opens no port that others on this machine could use.
type Tunnel struct {
	conn     httpstream.Connection
	requests atomic.Int64
}

// Tunnel connects to a pod through the API server. The context bounds only that.
func (c *Client) Tunnel(ctx context.Context, namespace, pod string) (*Tunnel, error) {
	url := Pods.Request(c, http.MethodPost, namespace).Name(pod).SubResource("portforward").Timeout(0).URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, c.config)
	if err != nil {
		return nil, err
	}
	// As kubectl does: proxies pass only WebSockets, and API servers before 1.31 only SPDY.
	dialer := portforward.NewFallbackDialerForStreaming(websocket,
		spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url),
		func(err error) bool { return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) })

	var (
		tunnel = new(Tunnel)
		dialed = make(chan error)
	)
	go func() { // The dialer takes no context.
		conn, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
		tunnel.conn = conn
		select {
		case dialed <- err:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case err = <-dialed:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("reaching pod %s/%s: %w", namespace, pod, err)
	}
	return tunnel, nil
}

// Close ends the tunnel, and every connection through it.
func (t *Tunnel) Close() error { return t.conn.Close() }

// Dial connects to a port. If nothing listens there, the first read says so, and the kubelet may end the whole tunnel.
func (t *Tunnel) Dial(port uint16) (net.Conn, error) {
	headers := http.Header{}
	headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
	headers.Set(corev1.PortForwardRequestIDHeader, strconv.FormatInt(t.requests.Add(1), 10))
	headers.Set(corev1.StreamType, corev1.StreamTypeError)
	complaints, err := t.conn.CreateStream(headers)
	if err != nil {
		return nil, err
	}
	complaints.Close() // Only for writing.
	headers.Set(corev1.StreamType, corev1.StreamTypeData)
	data, err := t.conn.CreateStream(headers)
	if err != nil {
		return nil, err
	}
	// A stream has no deadlines, and a pipe has.
	near, far := net.Pipe()
	conn := &tunneled{Conn: near}
	go func() {
		_, _ = io.Copy(data, far) // It ends when either side closes.
		data.Close()
	}()
	go func() {
		defer far.Close()
		defer t.conn.RemoveStreams(data, complaints)
		if n, err := io.Copy(far, data); err != nil {
			_ = data.Reset() // The reader has gone, and what it left unread would block the other streams.
		} else if n == 0 {
			if complaint, _ := io.ReadAll(complaints); len(complaint) > 0 {
				conn.failure.Store(new(failureOf(port, string(complaint))))
			}
		}
	}()
	return conn, nil
}

// failureOf shortens the commonest complaint, in which a runtime names the pod's sandbox three times.
func failureOf(port uint16, complaint string) error {
	if strings.Contains(strings.ToLower(complaint), "connection refused") {
		return fmt.Errorf("connection refused: nothing listens on port %d of the pod's loopback address", port)
	}
	return errors.New(complaint)
}

// Get makes an HTTP request to a port, on a connection of its own. Any status but 200 is an error.
func (t *Tunnel) Get(ctx context.Context, port uint16, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://localhost:%d%s", port, path), nil)
	if err != nil {
		return nil, err
	}
	transport := http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return t.Dial(port) },
		DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("port %d answers %s with %s", port, path, response.Status)
	}
	return response.Body, nil
}

// tunneled gives the kubelet's reason in place of a bare end of file, or a closed pipe.
type tunneled struct {
	net.Conn
	failure atomic.Pointer[error]
}

func (c *tunneled) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, c.explain(err)
}

func (c *tunneled) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, c.explain(err)
}

func (c *tunneled) explain(err error) error {
	if failure := c.failure.Load(); err != nil && failure != nil {
		return *failure
	}
	return err
}
