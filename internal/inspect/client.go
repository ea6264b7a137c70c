package inspect

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/traffic"
)

// maxResponse fits a frame of the longest names, all escaped.
const maxResponse = 4 << 20

// Client asks one Endpoint. It is an Explainer.
type Client struct {
	port      uint16
	transport *http.Transport
}

// NewClient returns a Client that reaches a port through dial.
func NewClient(port uint16, dial func(ctx context.Context) (net.Conn, error)) *Client {
	return &Client{port, &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableCompression: true, MaxResponseHeaderBytes: 16 << 10,
	}}
}

// NewLocalClient returns a Client for a server on this machine.
func NewLocalClient(port uint16) *Client {
	return NewClient(port, func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp4", Local(port).String())
	})
}

// Close ends the connections that are not in use.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// About implements Explainer.
func (c *Client) About(ctx context.Context) (About, error) {
	return call[About](ctx, c, aboutPath, nil)
}

// Explain implements Explainer.
func (c *Client) Explain(ctx context.Context, q Question) (Way, error) {
	body, err := json.Marshal(q)
	if err != nil {
		return Way{}, err
	}
	return call[Way](ctx, c, explainPath, body)
}

var errSilent = errors.New("the server has gone silent")

// Watch hands over each frame of the server's traffic, thinned to so many rows, and returns why there are no more.
func (c *Client) Watch(ctx context.Context, rows int, take func(traffic.Frame)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer watchdog.Stop()
	body, err := c.post(ctx, fmt.Sprintf("%s?%s=%d", trafficPath, rowsParameter, rows), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	for lines.Buffer(nil, maxResponse); lines.Scan() && lines.Err() == nil; watchdog.Reset(patience) {
		var frame traffic.Frame
		if err := json.Unmarshal(lines.Bytes(), &frame); err != nil {
			return c.stranger(err)
		}
		take(frame.Thin(rows)) // An older server sends them all.
	}
	return cmp.Or(context.Cause(ctx), errors.New("the server has closed the connection"))
}

func call[T any](ctx context.Context, c *Client, path string, request []byte) (value T, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilent)
	defer cancel()
	body, err := c.post(ctx, path, request)
	if err != nil {
		return value, err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxResponse))
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, c.stranger(err)
	}
	return value, nil
}

func (c *Client) post(ctx context.Context, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+Local(c.port).String()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(request)
	// Through a tunnel the refusal comes as the container runtime's text.
	if err != nil && strings.Contains(err.Error(), "connection refused") {
		return nil, &Absent{c.port}
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, c.stranger(errors.New(response.Status))
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 500)) // The status will do without it.
	return nil, errors.New(cmp.Or(strings.TrimSpace(string(reason)), response.Status))
}

func (c *Client) stranger(err error) error {
	return fmt.Errorf("what listens on port %d is not a keeldns that this one understands: %w", c.port, err)
}

// Absent is the error for a port on which nothing listens.
type Absent struct{ Port uint16 }

func (a *Absent) Error() string { return fmt.Sprintf("no keeldns listens on port %d", a.Port) }
