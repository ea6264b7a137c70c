package upstream

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/wire"
)

const mediaType = "application/dns-message"

var errShortReply = errors.New("the reply is too short")

// https sends each query as a request of its own (RFC 8484). Package http pools the connections.
type https struct {
	link      *link
	transport *http.Transport
	ctx       context.Context
	cancel    context.CancelFunc
}

func newHTTPS(l *link, secure *tls.Config) *https {
	config := &l.server.group.config
	h := &https{link: l, transport: &http.Transport{
		DialContext: dialer(config.Source).DialContext, TLSClientConfig: secure, ForceAttemptHTTP2: true,
		IdleConnTimeout: config.Expire, MaxIdleConnsPerHost: config.MaxIdle, MaxConnsPerHost: maxStreams,
	}}
	if config.MaxIdle == 0 {
		h.transport.MaxIdleConnsPerHost = maxStreams
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	return h
}

func (h *https) Queue(query []byte) {
	id, query := binary.BigEndian.Uint16(query), slices.Clone(query)
	query[0], query[1] = 0, 0 // So that HTTP caches can serve it.
	go func() {
		reply, err := h.exchange(query)
		if err == nil {
			binary.BigEndian.PutUint16(reply, id)
			h.link.received(reply, nil)
			return
		}
		s := h.link.server
		s.group.mu.Lock()
		defer s.group.unlock(nil)
		if c := h.link.calls[id]; c != nil {
			s.fail(c, err, clock.Now())
		}
	}()
}

func (h *https) Flush() {}

func (h *https) exchange(query []byte) ([]byte, error) {
	s := h.link.server
	ctx, cancel := context.WithTimeout(h.ctx, max(s.group.config.ReadTimeout, probeLife))
	defer cancel()
	target, body := url.URL{Scheme: "https", Host: s.label, Path: "/dns-query"}, query
	if s.group.config.HTTPMethod == http.MethodGet {
		target.RawQuery, body = "dns="+base64.RawURLEncoding.EncodeToString(query), nil
	}
	request, err := http.NewRequestWithContext(ctx, s.group.config.HTTPMethod, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Accept": {mediaType}, "Content-Type": {mediaType}}
	if s.ServerName != "" {
		request.Host = s.ServerName
	}
	response, err := h.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	reply, err := io.ReadAll(io.LimitReader(response.Body, dns.MaxMsgSize))
	if err == nil && len(reply) < wire.HeaderSize {
		err = errShortReply
	}
	return reply, err
}

func (h *https) Local() netip.AddrPort { return netip.AddrPort{} }

func (h *https) Close() {
	h.cancel()
	go h.transport.CloseIdleConnections() // Closing a TLS connection writes to it.
}
