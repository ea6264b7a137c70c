package tls_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/root"
	directive "github.com/keeldns/keeldns/internal/plugin/tls"
)

// certificate writes a self-signed certificate for example.com, and its key, into a new folder.
func certificate(t *testing.T) (folder string, client *tls.Config) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	folder = t.TempDir()
	for name, block := range map[string]*pem.Block{"cert": {Type: "CERTIFICATE", Bytes: server.Certificate().Raw}, "key": {Type: "PRIVATE KEY", Bytes: key}} {
		if err := os.WriteFile(filepath.Join(folder, name), pem.EncodeToMemory(block), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	client = &tls.Config{ServerName: "example.com", RootCAs: x509.NewCertPool()}
	client.RootCAs.AddCert(server.Certificate())
	return folder, client
}

func handshake(t *testing.T, folder, lines string, client *tls.Config) error {
	s := plugintest.New(t, "tls://. {\nroot "+folder+"\n"+lines+"\n}", root.Directive(), directive.Directive())
	near, far := net.Pipe()
	defer near.Close()
	go func() { _, _ = io.Copy(io.Discard, tls.Client(far, client)) }()
	return tls.Server(near, s.Servers[0].Sites[0].Settings.TLS).Handshake()
}

func TestHandshakeAndKeyLog(t *testing.T) {
	folder, client := certificate(t)
	if err := handshake(t, folder, "tls cert key {\nkeylog secrets\n}", client); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(filepath.Join(folder, "secrets")); !strings.Contains(string(text), "TRAFFIC_SECRET") {
		t.Errorf("the key log holds %q: %v", text, err)
	}
}

func TestAKeyLogThatNobodyReadsDoesNotBlock(t *testing.T) {
	folder, _ := certificate(t)
	s := plugintest.New(t, "tls://. {\nroot "+folder+"\ntls cert key {\nkeylog secrets\n}\n}", root.Directive(), directive.Directive())
	path := filepath.Join(folder, "secrets")
	if err := errors.Join(os.Remove(path), syscall.Mkfifo(path, 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Servers[0].Sites[0].Settings.TLS.KeyLogWriter.Write([]byte("line\n")); !errors.Is(err, syscall.ENXIO) {
		t.Errorf("got %v, want ENXIO", err)
	}
}

func TestClientAuth(t *testing.T) {
	folder, client := certificate(t)
	for policy, refuses := range map[string]bool{"nocert": false, "request": false, "verify_if_given": false, "require": true, "require_and_verify": true} {
		if err := handshake(t, folder, "tls cert key cert {\nclient_auth "+policy+"\n}", client); (err != nil) != refuses {
			t.Errorf("%s, for a client without a certificate: %v", policy, err)
		}
	}
}

func TestWarnsOfAPlainBlock(t *testing.T) {
	folder, _ := certificate(t)
	got := plugintest.Problems(". {\nroot "+folder+"\ntls cert key\n}", root.Directive(), directive.Directive())
	if want := `warning: Corefile:3: tls: this block is served without TLS; start its key with tls://, as in "tls://.:853 {"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"acme":    {"tls {\nacme dns.example.org\n}", `Corefile:2: tls: acme is not supported; have the certificate issued elsewhere, as by cert-manager, and write "tls CERT KEY"`},
		"no key":  {"tls cert", "Corefile:2: tls: the key file is missing"},
		"no file": {"tls /absent key", "Corefile:2: tls: open /absent: no such file or directory"},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", directive.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
