//go:build linux

// Package kube runs a real etcd and kube-apiserver on the sandbox's node. There are no controllers: callers write
// EndpointSlices themselves.
package kube

import (
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/internal/selfsigned"
	"github.com/keeldns/keeldns/test/internal/wait"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

const (
	serviceAccountDir = "/run/secrets/kubernetes.io/serviceaccount"
	certFile          = sandbox.Scratch + "/cert.pem"
	keyFile           = sandbox.Scratch + "/key.pem"
	startLimit        = 90 * time.Second
)

var (
	//go:embed rights.yaml
	rights string
	//go:embed multicluster.yaml
	multicluster string
)

// Cluster is the control plane.
type Cluster struct {
	client    *http.Client
	apiServer *process.Process
}

// Start starts a cluster. Programs started after it find it, and trust its certificate, as a pod's would.
func Start(certificate *selfsigned.Certificate) *Cluster {
	must.Write(certFile, certificate.CertPEM)
	must.Write(keyFile, certificate.KeyPEM)
	must.Write(sandbox.Scratch+"/tokens.csv", "admin,admin,1,system:masters\ndns,dns,2\n")
	must.Write(serviceAccountDir+"/token", "dns")
	must.Write(serviceAccountDir+"/namespace", "kube-system")
	must.Write(serviceAccountDir+"/ca.crt", certificate.CertPEM)
	must.Do(os.Setenv("SSL_CERT_FILE", certFile))
	must.Do(os.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1"))
	must.Do(os.Setenv("KUBERNETES_SERVICE_PORT", "6443"))

	c := &Cluster{client: &http.Client{Transport: &http.Transport{TLSClientConfig: certificate.Trusting(), MaxIdleConnsPerHost: 16}}}
	sandbox.Start(sandbox.Command(sandbox.Scratch, "etcd", "--data-dir=etcd"))
	c.StartAPIServer()
	must.Do(c.Apply(must.Get(objects.Parse(rights))...))
	return c
}

// StartAPIServer starts the API server and waits until it is ready.
func (c *Cluster) StartAPIServer() {
	c.apiServer = sandbox.Start(sandbox.Command(sandbox.Scratch, "kube-apiserver",
		"--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1", "--advertise-address=10.250.0.1",
		"--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile, "--token-auth-file=tokens.csv",
		"--service-account-issuer=lab", "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile,
		"--service-cluster-ip-range=10.96.0.0/12,fd00:96::/108", "--authorization-mode=RBAC",
		"--disable-admission-plugins=ServiceAccount", "--enable-priority-and-fairness=false"))
	ready := func() bool {
		time.Sleep(100 * time.Millisecond)
		return c.has("/readyz") && c.has("/api/v1/namespaces/default/services/kubernetes")
	}
	if !wait.Until(startLimit, ready) {
		must.Do(fmt.Errorf("kube-apiserver did not start: %s", c.apiServer.LogTail()))
	}
}

// KillAPIServer ends the API server, and leaves its data.
func (c *Cluster) KillAPIServer() { c.apiServer.Discard() }

// WhileFrozen runs f while the API server takes connections and answers nothing.
func (c *Cluster) WhileFrozen(f func()) {
	must.Do(c.apiServer.Signal(syscall.SIGSTOP))
	f()
	must.Do(c.apiServer.Signal(syscall.SIGCONT))
}

// EnableMulticluster lets the server under test read ServiceImports, until the returned function is called.
func (c *Cluster) EnableMulticluster() (disable func()) {
	list := must.Get(objects.Parse(multicluster))
	must.Do(c.Apply(list...))
	if !wait.Until(startLimit, func() bool { return c.has("/apis/multicluster.x-k8s.io/v1alpha1/serviceimports") }) {
		must.Do(fmt.Errorf("kube-apiserver does not serve ServiceImports: %s", c.apiServer.LogTail()))
	}
	return func() { must.Do(c.Delete(list[1:]...)) } // The definition stays, since it would linger while it terminates.
}
