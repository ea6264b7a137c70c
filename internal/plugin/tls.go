package plugin

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/keeldns/keeldns/internal/corefile"
)

// maxPEM is several times the size of a system's bundle of CA certificates.
const maxPEM = 4 << 20

// KeyPair reads a certificate and its key. It reports a failure on the given line.
func (s *Setup) KeyPair(line *corefile.Args, certFile, keyFile string) []tls.Certificate {
	pair, err := tls.X509KeyPair(s.pem(line, certFile), s.pem(line, keyFile))
	if err != nil {
		line.Errorf("%s and %s: %v", certFile, keyFile, err)
	}
	return []tls.Certificate{pair}
}

// CertPool reads CA certificates. It reports a failure on the given line.
func (s *Setup) CertPool(line *corefile.Args, file string) *x509.CertPool {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(s.pem(line, file)) {
		line.Errorf("%s holds no PEM certificate", file)
	}
	return pool
}

func (s *Setup) pem(line *corefile.Args, file string) []byte {
	text, err := s.Source.Read(s.Path(file), maxPEM)
	if err != nil {
		line.Errorf("%v", err)
	}
	return []byte(text)
}
