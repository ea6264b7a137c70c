// Package tls gives a server block the certificate with which it serves DNS over TLS.
package tls

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the tls directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "tls", Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	line, config := s.Line(), &tls.Config{MinVersion: tls.VersionTLS12}
	s.Settings.TLS = config
	if slices.ContainsFunc(line.Block, func(option corefile.Directive) bool { return option.Name == "acme" }) {
		line.Errorf("acme is not supported").Hint(`have the certificate issued elsewhere, as by cert-manager, and write "tls CERT KEY"`)
		return nil
	}
	config.Certificates = s.KeyPair(line, line.Word("the certificate file"), line.Word("the key file"))
	if line.More() {
		config.ClientCAs = s.CertPool(line, line.Word(""))
	}
	var secrets keyLog
	line.Options(corefile.Options{
		"client_auth": func(option *corefile.Args) {
			policies := []string{
				tls.NoClientCert: "nocert", tls.RequestClientCert: "request", tls.RequireAnyClientCert: "require",
				tls.VerifyClientCertIfGiven: "verify_if_given", tls.RequireAndVerifyClientCert: "require_and_verify",
			}
			config.ClientAuth = tls.ClientAuthType(slices.Index(policies, option.OneOf("the policy", policies...)))
		},
		"keylog": func(option *corefile.Args) {
			secrets = keyLog(s.Path(option.Word("the file")))
			option.Warnf("whoever reads %s can decrypt the traffic", secrets).Hint("use it for debugging only")
		},
	})
	if !line.Failed() && !slices.ContainsFunc(s.Block.Keys, func(key string) bool { return strings.HasPrefix(strings.ToLower(key), "tls://") }) {
		line.Warnf("this block is served without TLS").Hint(`start its key with tls://, as in "tls://.:853 {"`)
	}
	if secrets == "" {
		return nil
	}
	config.KeyLogWriter = secrets
	return func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		if _, err := secrets.Write(nil); err != nil {
			return nil, fmt.Errorf("keylog: %w", err)
		}
		return next, nil
	}
}

// keyLog is the path of a file to append to. It is opened for each write, since a handshake may outlive a reload.
// A pipe without a reader fails the handshake, where it would otherwise stall other connections.
type keyLog string

func (path keyLog) Write(line []byte) (int, error) {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(line)
	return n, errors.Join(err, file.Close())
}
