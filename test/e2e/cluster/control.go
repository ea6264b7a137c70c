//go:build linux

package cluster

import (
	"os"
	"path/filepath"
	"strings"
)

const pki = "/etc/kubernetes/pki/"

// startControlPlane runs, as plain processes, what kubeadm would run as static pods.
func (c *Cluster) startControlPlane() error {
	if err := c.settings.write(c.Dir(), "kubeadm.yaml"); err != nil {
		return err
	}
	// The box's /etc starts as the host's, which may belong to a cluster of its own.
	if err := os.RemoveAll(c.Control.Path("/etc/kubernetes")); err != nil {
		return err
	}
	if err := c.Daemon(c.Control, "etcd", "--data-dir=/var/lib/etcd"); err != nil {
		return err
	}
	for _, phase := range []string{"certs", "kubeconfig"} {
		if _, err := c.Kubeadm("init", "phase", phase, "all"); err != nil {
			return err
		}
	}
	kubeconfig := filepath.Join(c.Dir(), ".kube/config")
	if err := copyFile(c.Control.Path("/etc/kubernetes/super-admin.conf"), kubeconfig); err != nil {
		return err
	}
	if err := c.connect(kubeconfig); err != nil {
		return err
	}
	return c.Daemon(c.Control, "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
		"--advertise-address="+controlIP, "--service-cluster-ip-range="+c.ServiceRange.String(),
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--allow-privileged",
		"--client-ca-file="+pki+"ca.crt", "--tls-cert-file="+pki+"apiserver.crt", "--tls-private-key-file="+pki+"apiserver.key",
		"--kubelet-client-certificate="+pki+"apiserver-kubelet-client.crt", "--kubelet-client-key="+pki+"apiserver-kubelet-client.key",
		"--kubelet-preferred-address-types=InternalIP", "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file="+pki+"sa.pub", "--service-account-signing-key-file="+pki+"sa.key")
}

// awaitControlPlane waits for the API server, and starts what needs it.
func (c *Cluster) awaitControlPlane() error {
	if err := c.awaitPath("/readyz"); err != nil {
		return err
	}
	for _, binding := range []string{
		"kubeadm:cluster-admins --clusterrole=cluster-admin --group=kubeadm:cluster-admins",
		"kubelet-api --clusterrole=system:kubelet-api-admin --user=kube-apiserver-kubelet-client",
	} {
		if _, err := c.TryKubectl(strings.Fields("create clusterrolebinding " + binding)...); err != nil {
			return err
		}
	}
	if err := c.Daemon(c.Control, "kube-scheduler", "--kubeconfig=/etc/kubernetes/scheduler.conf", "--leader-elect=false", "--secure-port=0"); err != nil {
		return err
	}
	return c.Daemon(c.Control, "kube-controller-manager", "--kubeconfig=/etc/kubernetes/controller-manager.conf",
		"--leader-elect=false", "--secure-port=0", "--use-service-account-credentials", "--kube-api-qps=200", "--kube-api-burst=400",
		"--service-account-private-key-file="+pki+"sa.key", "--root-ca-file="+pki+"ca.crt", "--flex-volume-plugin-dir=/var/lib/volume-plugins")
}

// Kubeadm runs kubeadm with the configuration that the cluster was made from.
func (c *Cluster) Kubeadm(args ...string) (string, error) {
	return c.Control.Run("", append([]string{"kubeadm", "--config=kubeadm.yaml"}, args...)...)
}

func copyFile(from, to string) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(to, string(text))
}
