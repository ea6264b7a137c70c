// Package selfsigned makes the one certificate that every TLS server and client of a test run shows and trusts.
package selfsigned

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Name is the host name in the certificate.
const Name = "dot.example.com"

// Certificate is its own authority.
type Certificate struct {
	CertPEM, KeyPEM string
	pair            tls.Certificate
}

// New makes a certificate that lasts a day, for Name and the given addresses.
func New(addresses ...net.IP) (*Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "lab"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true,
		IPAddresses: addresses, DNSNames: []string{Name},
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	return &Certificate{CertPEM: string(certPEM), KeyPEM: string(keyPEM), pair: pair}, nil
}

// Trusting is the configuration of a client that trusts the certificate and shows none.
func (c *Certificate) Trusting() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(c.pair.Leaf)
	return &tls.Config{RootCAs: roots, ServerName: Name}
}

// Showing is the configuration of a server or client that also shows the certificate.
func (c *Certificate) Showing() *tls.Config {
	config := c.Trusting()
	config.Certificates = []tls.Certificate{c.pair}
	return config
}
