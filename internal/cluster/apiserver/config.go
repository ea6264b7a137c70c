// Package apiserver feeds a cluster.Store from a Kubernetes API server.
//
// It speaks the list and watch protocol itself. client-go's Reflector gathers each list beside the store before it
// hands it over, and linking it with the kubeconfig loader adds over 5 MiB to the resident size of every replica.
package apiserver

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// ServiceAccount is the folder in which a Pod finds its credentials.
const ServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount"

// Config says how to reach an API server. Two that are equal can share a watch.
type Config struct {
	Server, Proxy string

	// CA is in PEM; without it the system's roots are trusted.
	CA         string
	ServerName string
	Insecure   bool

	// Cert and Key are read for each connection, and Token for each request, so all may be rotated.
	Cert, Key, Token   Secret
	Username, Password string

	Limits
}

// Limits bound the requests to the API server. Zero means no bound.
type Limits struct {
	QPS             float64
	Burst, InFlight int
}

// Secret is a value, or a file that holds one. The file wins.
type Secret struct{ Value, File string }

func (s Secret) read() ([]byte, error) {
	if s.File == "" {
		return []byte(s.Value), nil
	}
	return os.ReadFile(s.File)
}

// InCluster returns the Config of a Pod, given the folder of its service account.
func InCluster(getenv func(string) string, account string) (Config, error) {
	host, port := getenv("KUBERNETES_SERVICE_HOST"), getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return Config{}, errors.New("not in a Pod, since KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set: " +
			"add a kubeconfig or endpoint option, or start with -objects")
	}
	ca, err := os.ReadFile(filepath.Join(account, "ca.crt"))
	if errors.Is(err, os.ErrNotExist) {
		err = nil // Some platforms rely on the system's roots.
	}
	token := Secret{File: filepath.Join(account, "token")}
	return Config{Server: "https://" + net.JoinHostPort(host, port), CA: string(ca), Token: token}, err
}

// Identity tells clusters apart. The address alone does not: seen from a Pod, most have the same.
func (c Config) Identity() string {
	server, err := c.url()
	if err != nil {
		return ""
	}
	sum := sha256.Sum256([]byte(c.CA))
	return fmt.Sprintf("%s with CA %x", server.Redacted(), sum[:8])
}

// CheckServer reports whether an API server could have the given address.
func CheckServer(address string) error {
	_, err := Config{Server: address}.url()
	return err
}

func (c Config) url() (*url.URL, error) {
	address := c.Server
	switch {
	case strings.Contains(address, "://"):
	case c.CA != "" || c.Cert != Secret{} || c.Insecure:
		address = "https://" + address
	default:
		address = "http://" + address
	}
	server, err := url.Parse(address)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, fmt.Errorf("%q is not an http or https URL", c.Server)
	}
	return server, nil
}

func (c Config) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: c.ServerName, InsecureSkipVerify: c.Insecure}
	if c.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(c.CA)) {
			return nil, errors.New("the API server's CA holds no PEM certificate")
		}
	}
	if c.Cert == (Secret{}) && c.Key == (Secret{}) {
		return config, nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.certificate() }
	_, err := c.certificate()
	return config, err
}

func (c Config) certificate() (*tls.Certificate, error) {
	var pair tls.Certificate
	cert, err := c.Cert.read()
	key, keyErr := c.Key.read()
	if err == nil {
		if err = keyErr; err == nil {
			pair, err = tls.X509KeyPair(cert, key)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the client certificate: %w", err)
	}
	return &pair, nil
}

func (c Config) authorize(request *http.Request) error {
	token, err := c.Token.read()
	switch {
	case err != nil:
		return fmt.Errorf("the token: %w", err)
	case request.URL.Scheme != "https": // Credentials are never sent in the clear.
	case len(token) > 0:
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	case c.Username != "":
		request.SetBasicAuth(c.Username, c.Password)
	}
	return nil
}
