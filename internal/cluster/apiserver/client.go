package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/quiet"
)

const (
	dialTimeout = 5 * time.Second
	// A connection that is silent for probeAfter is probed, and closed after two probes that go unanswered.
	probeAfter, probeInterval = 15 * time.Second, 5 * time.Second
	// spareLife is long enough for a list's next page, and too short for a spare connection to die unnoticed.
	spareLife = 2 * time.Second

	// What client-go has for the one of a rate and a burst that is not given.
	defaultQPS, defaultBurst = 5, 10

	protobufType = "application/vnd.kubernetes.protobuf"
)

// client makes requests to one API server.
type client struct {
	config    Config
	server    *url.URL
	transport *http.Transport
	limiter   *rate.Limiter
	slots     chan struct{} // Nil without a bound.

	requests        *metrics.Counters
	took, throttled prometheus.Observer
}

func newClient(config Config, registry *metrics.Registry) (*client, error) {
	server, err := config.url()
	if err != nil {
		return nil, err
	}
	secure, err := config.tls()
	if err != nil {
		return nil, err
	}
	if _, err := config.Token.read(); err != nil {
		return nil, fmt.Errorf("the token: %w", err)
	}
	c := &client{config: config, server: server, limiter: rate.NewLimiter(rate.Inf, 0)}
	// This speaks HTTP/1.1, which takes a quarter less CPU than HTTP/2: no goroutine stands between the socket and the
	// decoder. Nor does a list pile up in a buffer, and giving up on a watch also gives up on its connection.
	c.transport = &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		DialContext:     dial,
		TLSClientConfig: secure, TLSHandshakeTimeout: 2 * dialTimeout,
		DisableCompression: true, IdleConnTimeout: spareLife, MaxIdleConnsPerHost: 8,
	}
	if config.Proxy != "" {
		proxy, err := url.Parse(config.Proxy)
		if err != nil {
			return nil, errors.New("proxy-url is not a URL")
		}
		c.transport.Proxy = http.ProxyURL(proxy)
	}
	if config.QPS > 0 || config.Burst > 0 {
		c.limiter = rate.NewLimiter(rate.Limit(cmp.Or(config.QPS, defaultQPS)), cmp.Or(config.Burst, defaultBurst))
	}
	if config.InFlight > 0 {
		c.slots = make(chan struct{}, config.InFlight)
	}

	const prefix = "coredns_kubernetes_rest_client_"
	host := strings.ToValidUTF8(server.Host, "?")
	c.requests = registry.Counters(prefix+"requests_total", "Requests to the API server, by outcome.", "code", "method", "host")
	c.took = registry.Histograms(prefix+"request_duration_seconds", "Time until the API server began to answer.",
		prometheus.DefBuckets, "verb", "host").WithLabelValues(http.MethodGet, host)
	c.throttled = registry.Histograms(prefix+"rate_limiter_duration_seconds", "Time that requests were held back by apiserver_qps.",
		prometheus.DefBuckets, "verb", "host").WithLabelValues(http.MethodGet, host)
	return c, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: probeAfter, Interval: probeInterval, Count: 2}
	conn, err := (&net.Dialer{Timeout: dialTimeout, KeepAliveConfig: keepAlive}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return quiet.Conn(conn), nil
}

var (
	errUnreachable = errors.New("the request failed")
	errSilent      = errors.New("the API server has been silent for too long")
)

// get returns the body of a successful response. Reads from it fail with errSilent once they have waited for the
// given time. A refusal is a *statusError.
func (c *client) get(ctx context.Context, path string, query url.Values, patience time.Duration) (*body, error) {
	release, err := c.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	b := &body{patience: patience}
	b.ctx, b.cancel = context.WithCancelCause(ctx)
	b.watchdog = time.AfterFunc(patience, func() { b.cancel(errSilent) })
	target := c.server.JoinPath(path)
	target.RawQuery = query.Encode()
	response, err := c.send(b.ctx, target) //nolint:bodyclose // Closing b does it.
	if err != nil {
		defer b.Close()
		return nil, fmt.Errorf("%w: %w", errUnreachable, cmp.Or(context.Cause(b.ctx), err))
	}
	b.source, b.protobuf = response.Body, strings.HasPrefix(response.Header.Get("Content-Type"), protobufType)
	if response.StatusCode != http.StatusOK {
		defer b.Close()
		return nil, refusal(response, b)
	}
	return b, nil
}

func (c *client) admit(ctx context.Context) (release func(), err error) {
	began := time.Now()
	if err := c.limiter.Wait(ctx); err != nil {
		return nil, err
	}
	c.throttled.Observe(time.Since(began).Seconds())
	if c.slots == nil {
		return func() {}, nil
	}
	select {
	case c.slots <- struct{}{}:
		return func() { <-c.slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *client) send(ctx context.Context, target *url.URL) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", protobufType+", application/json")
	request.Header.Set("User-Agent", "keeldns ("+runtime.GOOS+"/"+runtime.GOARCH+")")
	if err := c.config.authorize(request); err != nil {
		return nil, err
	}
	began, code := time.Now(), "<error>"
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	c.took.Observe(time.Since(began).Seconds())
	c.requests.With(code, http.MethodGet, target.Host).Inc()
	return response, err
}

// body is a response that gives up on a silent server.
type body struct {
	protobuf bool

	source   io.ReadCloser
	patience time.Duration
	watchdog *time.Timer
	ctx      context.Context
	cancel   context.CancelCauseFunc
}

func (b *body) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.patience)
	n, err := b.source.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *body) Close() {
	b.watchdog.Stop()
	b.cancel(nil)
	if b.source != nil {
		b.source.Close()
	}
}

// statusError is the API server's refusal of a request, or its reason for ending a watch.
type statusError struct {
	Code    int
	Message string

	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %.300s", e.Code, http.StatusText(e.Code), e.Message), ": ")
}

func refusal(response *http.Response, b *body) error {
	text, _ := io.ReadAll(io.LimitReader(b, 16<<10))
	status := jsonStatus(text)
	if b.protobuf {
		status = protobufStatus(text)
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	status.Code, status.retryAfter = response.StatusCode, time.Duration(min(seconds, 60))*time.Second
	return status
}
