package apiserver

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/keeldns/keeldns/internal/textfile"
)

const maxKubeconfig = 16 << 20

type kubeconfig struct {
	Current                   string `yaml:"current-context"`
	Contexts, Clusters, Users []kubeconfigEntry
}

type kubeconfigEntry struct {
	Name    string
	Context struct{ Cluster, User string }
	Cluster struct {
		Server     string
		Proxy      string `yaml:"proxy-url"`
		CAFile     string `yaml:"certificate-authority"`
		CAData     string `yaml:"certificate-authority-data"`
		ServerName string `yaml:"tls-server-name"`
		Insecure   bool   `yaml:"insecure-skip-tls-verify"`
	}
	User kubeconfigUser
}

type kubeconfigUser struct {
	CertFile                  string `yaml:"client-certificate"`
	CertData                  string `yaml:"client-certificate-data"`
	KeyFile                   string `yaml:"client-key"`
	KeyData                   string `yaml:"client-key-data"`
	TokenFile                 string `yaml:"tokenFile"`
	Token, Username, Password string

	Exec         *struct{}
	AuthProvider *struct{} `yaml:"auth-provider"`
	As           string
}

// FromKubeconfig returns the Config of a context in a kubeconfig file, or of its current one for "".
func FromKubeconfig(path, context string) (Config, error) {
	text, err := textfile.Read(path, maxKubeconfig)
	if err != nil {
		return Config{}, err
	}
	config, err := parseKubeconfig(text, filepath.Dir(path), context)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func parseKubeconfig(text, folder, contextName string) (Config, error) {
	var file kubeconfig
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		return Config{}, err
	}
	if contextName = cmp.Or(contextName, file.Current); contextName == "" {
		return Config{}, errors.New("there is no current-context: name a context after the file")
	}
	r := kubeconfigReader{folder: folder}
	context := r.find("context", file.Contexts, contextName).Context
	server := r.find("cluster", file.Clusters, context.Cluster).Cluster
	var user kubeconfigUser
	if context.User != "" {
		user = r.find("user", file.Users, context.User).User
	}
	for i, used := range []bool{user.Exec != nil, user.AuthProvider != nil, user.As != ""} {
		if used {
			r.fail(fmt.Errorf("user %q has %q, which is not supported: use a token, a token file or a client certificate",
				context.User, []string{"exec", "auth-provider", "as"}[i]))
		}
	}
	config := Config{
		Server: server.Server, Proxy: server.Proxy, ServerName: server.ServerName, Insecure: server.Insecure,
		Cert:     r.secret("client-certificate-data", user.CertData, user.CertFile),
		Key:      r.secret("client-key-data", user.KeyData, user.KeyFile),
		Token:    Secret{user.Token, r.path(user.TokenFile)},
		Username: user.Username, Password: user.Password,
	}
	ca := r.secret("certificate-authority-data", server.CAData, server.CAFile)
	if config.CA = ca.Value; ca.File != "" {
		pem, err := os.ReadFile(ca.File)
		config.CA = string(pem)
		r.fail(err)
	}
	return config, r.err
}

// kubeconfigReader keeps the first error.
type kubeconfigReader struct {
	folder string
	err    error
}

func (r *kubeconfigReader) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *kubeconfigReader) find(what string, entries []kubeconfigEntry, name string) kubeconfigEntry {
	if i := slices.IndexFunc(entries, func(e kubeconfigEntry) bool { return e.Name == name }); i >= 0 {
		return entries[i]
	}
	r.fail(fmt.Errorf("there is no %s %q", what, name))
	return kubeconfigEntry{}
}

func (r *kubeconfigReader) secret(field, data, file string) Secret {
	if data == "" {
		return Secret{File: r.path(file)}
	}
	value, err := base64.StdEncoding.DecodeString(strings.TrimSpace(data))
	if err != nil {
		r.fail(fmt.Errorf("%s: %w", field, err))
	}
	return Secret{Value: string(value)}
}

func (r *kubeconfigReader) path(file string) string {
	if file == "" || filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(r.folder, file)
}
