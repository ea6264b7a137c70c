package dnstap

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/placeholder"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/version"
)

// Directive returns the dnstap directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "dnstap", Repeats: true, Parse: parse}
}

// config is one dnstap line.
type config struct {
	tap
	endpoint endpoint
	tls      *tls.Config // Nil for a plain socket.
}

// endpoint is all that shapes an outlet. Lines with equal endpoints share one, across reloads too.
type endpoint struct {
	listen           bool
	network, address string
	writeBuffer      int // In bytes.
	queue            int // In messages.

	secure, skipVerify bool
	// The certificates themselves are here so that a reload takes renewed ones.
	certificate, authorities string
}

func parse(s *plugin.Setup) plugin.Builder {
	var configs []*config
	for _, line := range s.Lines {
		configs = append(configs, parseLine(s, line))
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		for _, c := range slices.Backward(configs) {
			t := c.tap
			t.next, t.replyExtra = next, t.queryExtra
			var err error
			t.outlet, err = plugin.Share(env, c.endpoint, func() (*outlet, func(context.Context), error) {
				o := newOutlet(env, c.endpoint, c.tls)
				return o, o.run, nil
			})
			if err != nil {
				return nil, err
			}
			for _, forwarder := range plugin.Find[plugin.Forwarder](env) {
				forwarder.Tap(t.forwarded)
			}
			next = &t
		}
		return next, nil
	}
}

func parseLine(s *plugin.Setup, line *corefile.Args) *config {
	c := &config{endpoint: endpoint{listen: line.Accept("listen"), writeBuffer: 1 << 20, queue: 10_000}}
	c.identity, _ = os.Hostname()
	c.version = "keeldns-" + version.Number
	e := &c.endpoint
	e.parseSocket(line)
	c.full = line.Accept("full")
	if line.More() {
		e.writeBuffer *= line.Int(`what follows the socket and "full" is the write buffer in MiB, which`, 1, 1024)
	}
	if line.More() {
		e.queue *= line.Int("the queue, in units of 10,000 messages,", 1, 4096)
	}
	security := &tls.Config{MinVersion: tls.VersionTLS12}
	line.Options(corefile.Options{
		"identity": func(option *corefile.Args) { c.identity = option.Word("the identity") },
		"version":  func(option *corefile.Args) { c.version = option.Word("the version") },
		"extra":    func(option *corefile.Args) { c.queryExtra = placeholder.Parse(option.Word("the text")) },
		"skipverify": func(option *corefile.Args) {
			if e.skipVerify = true; !e.secure {
				option.Warnf("there is nothing to verify without TLS").Hint("start the socket with tls://")
			}
		},
		"tls": func(option *corefile.Args) {
			if !e.listen || !e.secure {
				option.Errorf(`is only for "dnstap listen tls://HOST:PORT"`)
			}
			security.Certificates = s.KeyPair(option, option.Word("the certificate file"), option.Word("the key file"))
			if option.Failed() {
				return
			}
			e.certificate = string(bytes.Join(security.Certificates[0].Certificate, nil))
			if option.More() {
				file := option.Word("")
				security.ClientCAs = s.CertPool(option, file)
				e.authorities, _ = s.Source.Read(s.Path(file), corefile.MaxSize) // CertPool has reported a failure.
			}
		},
	})
	if e.secure {
		c.tls = e.complete(security, line)
	}
	return c
}

func (e *endpoint) parseSocket(line *corefile.Args) {
	socket := line.Word("the socket")
	scheme, address, found := strings.Cut(socket, "://")
	switch {
	case !found:
		e.network, e.address = "unix", socket
	case scheme == "unix":
		e.network, e.address = "unix", address
	case scheme == "tcp", scheme == "tls":
		e.network, e.address, e.secure = "tcp", strings.TrimSuffix(address, "/"), scheme == "tls"
		if _, _, err := net.SplitHostPort(e.address); err != nil {
			line.Errorf("%q has no port", socket).Hint("write %s://HOST:PORT", scheme)
		}
	default:
		line.Errorf("%s:// is not supported", scheme).Hint("write a path, unix://PATH, tcp://HOST:PORT or tls://HOST:PORT")
	}
}

// complete says whom a TLS endpoint trusts.
func (e *endpoint) complete(security *tls.Config, line *corefile.Args) *tls.Config {
	switch {
	case !e.listen:
		security.ServerName, _, _ = net.SplitHostPort(e.address)
		security.InsecureSkipVerify = e.skipVerify
	case security.Certificates == nil:
		line.Errorf("listening on tls:// needs a certificate").Hint(`add "tls CERT KEY" to its block`)
	case security.ClientCAs != nil && e.skipVerify:
		security.ClientAuth = tls.VerifyClientCertIfGiven
	case security.ClientCAs != nil:
		security.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return security
}
