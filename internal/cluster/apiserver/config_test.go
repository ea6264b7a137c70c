package apiserver

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/metrics"
)

const sampleKubeconfig = `
current-context: files
contexts:
- {name: files, context: {cluster: files, user: files}}
- {name: inline, context: {cluster: inline, user: inline}}
- {name: anonymous, context: {cluster: files}}
- {name: cloud, context: {cluster: files, user: cloud}}
- {name: lost, context: {cluster: lost}}
clusters:
- {name: files, cluster: {server: "https://a", certificate-authority: ca.crt, tls-server-name: api}}
- {name: inline, cluster: {server: "https://b", certificate-authority-data: Q0E=, proxy-url: "http://p"}}
users:
- {name: files, user: {tokenFile: /token, client-certificate: tls/cert, client-key: tls/key}}
- {name: inline, user: {token: t, client-certificate-data: Qw==, client-key-data: Sw==, username: u, password: p}}
- {name: cloud, user: {exec: {command: login}}}
`

func TestKubeconfig(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "config")
	must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(sampleKubeconfig, "\n", "\r\n")), 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "ca.crt"), []byte("CA"), 0o600))
	for context, want := range map[string]Config{
		"": {
			Server: "https://a", CA: "CA", ServerName: "api",
			Token: Secret{File: "/token"}, Cert: Secret{File: folder + "/tls/cert"}, Key: Secret{File: folder + "/tls/key"},
		},
		"inline": {
			Server: "https://b", CA: "CA", Proxy: "http://p",
			Token: Secret{Value: "t"}, Cert: Secret{Value: "C"}, Key: Secret{Value: "K"}, Username: "u", Password: "p",
		},
		"anonymous": {Server: "https://a", CA: "CA", ServerName: "api"},
	} {
		if got, err := FromKubeconfig(path, context); got != want || err != nil {
			t.Errorf("context %q: got %+v, %v", context, got, err)
		}
	}
	for context, want := range map[string]string{
		"cloud": `user "cloud" has "exec", which is not supported`, "lost": `there is no cluster "lost"`, "typo": `there is no context "typo"`,
	} {
		if _, err := FromKubeconfig(path, context); err == nil || !strings.Contains(err.Error(), path+": "+want) {
			t.Errorf("context %q: got %v", context, err)
		}
	}
}

func TestInCluster(t *testing.T) {
	environment, account := map[string]string{"KUBERNETES_SERVICE_HOST": "fd00::1"}, t.TempDir()
	getenv := func(name string) string { return environment[name] }
	if _, err := InCluster(getenv, account); err == nil || !strings.Contains(err.Error(), "or start with -objects") {
		t.Errorf("outside a Pod: got %v", err)
	}
	environment["KUBERNETES_SERVICE_PORT"] = "443"
	before, err := InCluster(getenv, account)
	if err != nil || before.Server != "https://[fd00::1]:443" || before.Token.File != account+"/token" {
		t.Errorf("got %+v, %v", before, err)
	}
	must(t, os.WriteFile(account+"/ca.crt", []byte("another"), 0o600))
	if after, _ := InCluster(getenv, account); after.Identity() == before.Identity() {
		t.Errorf("two clusters are both %s", after.Identity())
	}
}

func TestWrongConfigsFailAtOnce(t *testing.T) {
	for want, config := range map[string]Config{
		`"ftp://a" is not an http or https URL`: {Server: "ftp://a"},
		"CA holds no PEM certificate":           {Server: "a", CA: "text"},
		"the client certificate: open /missing": {Server: "a", Cert: Secret{File: "/missing"}},
		"the token: open /missing":              {Server: "a", Token: Secret{File: "/missing"}},
	} {
		if _, err := newClient(config, metrics.NewRegistry()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCredentialsNeedTLS(t *testing.T) {
	for url, want := range map[string]string{"http://a/": "", "https://a/": "Basic dTpw"} {
		request := httptest.NewRequest(http.MethodGet, url, nil)
		must(t, Config{Username: "u", Password: "p"}.authorize(request))
		if got := request.Header.Get("Authorization"); got != want {
			t.Errorf("%s: got %q", url, got)
		}
	}
}
