//go:build e2e

package apiserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

// controlPlane is a real etcd and kube-apiserver on loopback.
type controlPlane struct {
	t                     *testing.T
	folder, etcd, address string
	ca                    string
	admin                 *client
	stopServer            func()
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

func freeAddress(t *testing.T) string {
	listener := listen(t)
	defer listener.Close()
	return listener.Addr().String()
}

func startControlPlane(t *testing.T) *controlPlane {
	c := &controlPlane{t: t, folder: t.TempDir(), etcd: "http://" + freeAddress(t), address: freeAddress(t)}
	key := mustHave(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	template.Subject.CommonName = "test"
	c.ca = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mustHave(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}))
	c.write("cert", c.ca)
	c.write("key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: mustHave(x509.MarshalECPrivateKey(key))})))
	c.admin = mustHave(newClient(Config{Server: c.address, CA: c.ca}, metrics.NewRegistry()))
	peer := "http://" + freeAddress(t)
	c.run("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+c.etcd, "--advertise-client-urls="+c.etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	c.startServer("first")

	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	c.create(rbac+"clusterroles", `{metadata: {name: dns}, rules: [
		{apiGroups: [""], resources: [endpoints, services, pods, namespaces], verbs: [list, watch]},
		{apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]},
		{apiGroups: [multicluster.x-k8s.io], resources: [serviceimports], verbs: [list, watch]}]}`)
	c.create(rbac+"clusterrolebindings", `{metadata: {name: dns}, roleRef: {kind: ClusterRole, name: dns}, subjects: [{kind: User, name: dns}]}`)
	c.create("/api/v1/namespaces", `{metadata: {name: shop}}`)
	return c
}

func (c *controlPlane) write(name, text string) {
	must(c.t, os.WriteFile(filepath.Join(c.folder, name), []byte(text), 0o600))
}

func (c *controlPlane) run(program string, args ...string) (stop func()) {
	command := exec.Command(program, args...)
	command.Dir = c.folder
	must(c.t, command.Start())
	stop = func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

// startServer starts an API server that knows the DNS server by the given token, and puts that in the token file.
func (c *controlPlane) startServer(token string, flags ...string) {
	c.write("tokens", "admin,admin,1,system:masters\n"+token+",dns,2\n")
	c.write("token", token)
	_, port, _ := net.SplitHostPort(c.address)
	c.stopServer = c.run("kube-apiserver", append(flags, "--etcd-servers="+c.etcd, "--bind-address=127.0.0.1", "--secure-port="+port,
		"--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none", "--tls-cert-file=cert", "--tls-private-key-file=key",
		"--token-auth-file=tokens", "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount",
		"--service-account-issuer=test", "--service-account-key-file=key", "--service-account-signing-key-file=key",
		"--service-cluster-ip-range=10.96.0.0/12")...)
	c.call(http.MethodGet, "/readyz", "")
}

// call tries until it succeeds, since a young API server refuses much.
func (c *controlPlane) call(method, path, body string) {
	c.t.Helper()
	for deadline := time.Now().Add(4 * plugintest.Patience); ; time.Sleep(100 * time.Millisecond) {
		request := mustHave(http.NewRequest(method, "https://"+c.address+path, strings.NewReader(body)))
		request.Header = http.Header{"Authorization": {"Bearer admin"}, "Content-Type": {"application/yaml"}}
		response, err := c.admin.transport.RoundTrip(request)
		if err == nil {
			text, _ := io.ReadAll(response.Body)
			if response.Body.Close(); response.StatusCode < 300 {
				return
			}
			err = fmt.Errorf("%s: %s", response.Status, text)
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("%s %s: %v", method, path, err)
		}
	}
}

func (c *controlPlane) create(path, body string) {
	c.call(http.MethodPost, path, "# YAML\n"+strings.ReplaceAll(body, "\t", " "))
}

const servicesPath = "/api/v1/namespaces/shop/services"

func (c *controlPlane) addService(name string) {
	c.create(servicesPath, "{metadata: {name: "+name+"}, spec: {clusterIP: None}}")
}

// link carries connections to the API server, and can make those that are open go silent or hold new ones back.
type link struct {
	address string
	era     atomic.Int32
	down    atomic.Bool
}

func newLink(t *testing.T, server string) *link {
	listener := listen(t)
	t.Cleanup(func() { listener.Close() })
	l := &link{address: listener.Addr().String()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", server); err != nil {
				near.Close()
			} else {
				go l.carry(near, far, l.era.Load())
				go l.carry(far, near, l.era.Load())
			}
		}
	}()
	return l
}

func (l *link) carry(to, from net.Conn, era int32) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || l.down.Load() {
			return
		}
		if era == l.era.Load() {
			_, _ = to.Write(buffer[:n])
		}
	}
}

func TestRealAPIServer(t *testing.T) {
	c := startControlPlane(t)
	c.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{
		metadata: {name: serviceimports.multicluster.x-k8s.io, annotations: {api-approved.kubernetes.io: unapproved}},
		spec: {group: multicluster.x-k8s.io, scope: Namespaced, names: {kind: ServiceImport, plural: serviceimports}, versions: [
			{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	c.create("/apis/multicluster.x-k8s.io/v1alpha1/namespaces/shop/serviceimports",
		`{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceImport, metadata: {name: far}, spec: {type: Headless}}`)
	c.addService("a")
	c.addService("b")
	link := newLink(t, c.address)
	config := Config{Server: link.address, CA: c.ca, Token: Secret{File: filepath.Join(c.folder, "token")}}
	w := startWatcher(t, config, cluster.Scope{Endpoints: true, Pods: true, Imports: true}, func(s *Source) { s.timing.silence = 5 * time.Second })
	step := func(name string, run func()) {
		t.Log(name)
		run()
	}

	step("the first list", func() {
		w.expect(cluster.Services, "a b")
		w.expect(cluster.ServiceImports, "far")
		w.expectLog("In step")
		// The API server streams lists only on etcd 3.4.31, 3.5.13 or later.
		if log := w.logged(); strings.Count(log, "in pages") != strings.Count(log, "RequestWatchProgress is disabled") {
			t.Error("a list that could have been streamed was not")
		}
	})
	step("a connection that dies silently", func() {
		link.era.Add(1)
		c.addService("c")
		w.expect(cluster.Services, "a b c")
	})
	step("a restart with another token, and changes that were missed", func() {
		link.down.Store(true)
		c.call(http.MethodDelete, servicesPath+"/b", "")
		c.stopServer()
		c.startServer("second")
		c.addService("d")
		w.expect(cluster.Services, "a b c")
		link.down.Store(false)
		w.expect(cluster.Services, "a c d")
		w.expectLog("Listing Services again: 410 Gone")
	})
	step("a server that cannot stream lists", func() {
		link.down.Store(true)
		c.call(http.MethodDelete, servicesPath+"/a", "")
		for i := range pageSize + 1 {
			c.create("/api/v1/namespaces", fmt.Sprintf("{metadata: {name: team-%d}}", i))
		}
		c.stopServer()
		c.startServer("second", "--feature-gates=WatchList=false")
		link.down.Store(false)
		w.expect(cluster.Services, "c d")
		w.expectLog("Listing Namespaces in pages, since a streamed list failed: 422")
		plugintest.Eventually(t, "the last page is in", func() bool { return w.HasNamespace(cluster.Untracked{}, "team-99") })
		c.addService("e")
		w.expect(cluster.Services, "c d e")
		w.expect(cluster.ServiceImports, "far")
	})
}
