package prometheus

import (
	"crypto/tls"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/plugin"
)

const maxWebConfig = 1 << 20

// webConfig is the part of the Prometheus exporter toolkit's web configuration that we support.
type webConfig struct {
	TLS tlsServerConfig `yaml:"tls_server_config"`
}

type tlsServerConfig struct {
	CertFile   string `yaml:"cert_file"`
	KeyFile    string `yaml:"key_file"`
	ClientAuth string `yaml:"client_auth_type"`
	ClientCA   string `yaml:"client_ca_file"`
	MinVersion string `yaml:"min_version"`
}

var (
	clientAuths = map[string]tls.ClientAuthType{
		"": tls.NoClientCert, "NoClientCert": tls.NoClientCert, "RequestClientCert": tls.RequestClientCert,
		"RequireAnyClientCert": tls.RequireAnyClientCert, "VerifyClientCertIfGiven": tls.VerifyClientCertIfGiven,
		"RequireAndVerifyClientCert": tls.RequireAndVerifyClientCert,
	}
	versions = map[string]uint16{"": tls.VersionTLS12, "TLS12": tls.VersionTLS12, "TLS13": tls.VersionTLS13}
)

func parseWebConfig(s *plugin.Setup, o *corefile.Args) *tls.Config {
	path := s.Path(o.Word("the file"))
	text, err := s.Source.Read(path, maxWebConfig)
	if err != nil {
		o.Errorf("%v", err)
		return nil
	}
	var web webConfig
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&web); err != nil {
		o.Errorf("%s: %s", path, strings.Join(strings.Fields(err.Error()), " ")).
			Hint("only tls_server_config with cert_file, key_file, client_auth_type, client_ca_file and min_version is supported")
		return nil
	}
	beside := func(file string) string {
		if !filepath.IsAbs(file) {
			file, _ = filepath.Abs(filepath.Join(filepath.Dir(path), file))
		}
		return file
	}
	auth, knownAuth := clientAuths[web.TLS.ClientAuth]
	config := &tls.Config{ClientAuth: auth, MinVersion: versions[web.TLS.MinVersion]}
	switch {
	case !knownAuth:
		o.Errorf("%s: unknown client_auth_type %q", path, web.TLS.ClientAuth)
	case config.MinVersion == 0:
		o.Errorf("%s: min_version must be TLS12 or TLS13", path)
	case web.TLS.CertFile == "" || web.TLS.KeyFile == "":
		o.Errorf("%s: cert_file and key_file are both needed", path)
	case web.TLS.ClientCA != "" && auth == tls.NoClientCert:
		o.Errorf("%s: client_ca_file has no effect without client_auth_type", path)
	case web.TLS.ClientCA != "":
		config.ClientCAs = s.CertPool(o, beside(web.TLS.ClientCA))
	}
	certFile, keyFile := beside(web.TLS.CertFile), beside(web.TLS.KeyFile)
	s.KeyPair(o, certFile, keyFile)
	// Scrapes are rare, so reading the pair for each is the simplest way to follow its renewal.
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := plugin.ReadKeyPair(s.Source, certFile, keyFile)
		return &pair, err
	}
	return config
}
