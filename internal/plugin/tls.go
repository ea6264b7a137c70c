package plugin

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/keeldns/keeldns/internal/corefile"
)

// maxPEM is several times the size of a system's bundle of CA certificates.
const maxPEM = 4 << 20

// KeyPair reads a certificate and its key. It reports a failure on the given line.
func (s *Setup) KeyPair(line *corefile.Args, certFile, keyFile string) []tls.Certificate {
	pair, err := ReadKeyPair(s.Source, s.Path(certFile), s.Path(keyFile))
	if err != nil {
		line.Errorf("%v", err)
	}
	return []tls.Certificate{pair}
}

// ReadKeyPair is for a pair that is read again while it is served.
func ReadKeyPair(source corefile.Source, certFile, keyFile string) (tls.Certificate, error) {
	certificate, certErr := source.Read(certFile, maxPEM)
	key, keyErr := source.Read(keyFile, maxPEM)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		return pair, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
	}
	return pair, nil
}

// CertPool reads CA certificates. It reports a failure on the given line.
func (s *Setup) CertPool(line *corefile.Args, file string) *x509.CertPool {
	pool := x509.NewCertPool()
	if text, err := s.Source.Read(s.Path(file), maxPEM); err != nil {
		line.Errorf("%v", err)
	} else if !pool.AppendCertsFromPEM([]byte(text)) {
		line.Errorf("%s holds no PEM certificate", file)
	}
	return pool
}
