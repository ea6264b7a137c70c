//go:build linux

package cluster

import (
	"errors"
	"os"
	"sync"

	"github.com/keeldns/keeldns/test/e2e/box"
)

const nodeConfig = "/run/config/"

// Node is a worker.
type Node struct {
	*box.Box
	Address string
	Client  Client

	podRange string
}

func (c *Cluster) eachNode(f func(*Node) error) error {
	errs := make([]error, len(c.Nodes))
	var all sync.WaitGroup
	for i, n := range c.Nodes {
		all.Go(func() { errs[i] = f(n) })
	}
	all.Wait()
	return errors.Join(errs...)
}

func (c *Cluster) startRuntime(n *Node) error {
	s := c.settings
	s.NodePodRange = n.podRange
	if err := s.write(n.Path(nodeConfig), "containerd.toml", "pods.conflist", "kubelet.yaml", "kube-proxy.yaml"); err != nil {
		return err
	}
	if err := c.Daemon(n.Box, "containerd", "--config="+nodeConfig+"containerd.toml"); err != nil {
		return err
	}
	return c.retry(func() error { _, err := os.Stat(n.Path("/run/containerd/containerd.sock")); return err })
}

func (c *Cluster) join(n *Node) error {
	for file, identity := range map[string][]string{
		"kubelet.kubeconfig":    {"--client-name=system:node:" + n.Name, "--org=system:nodes"},
		"kube-proxy.kubeconfig": {"--client-name=system:kube-proxy"},
	} {
		kubeconfig, err := c.Kubeadm(append([]string{"kubeconfig", "user"}, identity...)...)
		if err != nil {
			return err
		}
		if err := writeFile(n.Path(nodeConfig+file), kubeconfig); err != nil {
			return err
		}
	}
	if err := copyFile(c.Control.Path(pki+"ca.crt"), n.Path(nodeConfig+"ca.crt")); err != nil {
		return err
	}
	if err := c.Daemon(n.Box, "kubelet", "--config="+nodeConfig+"kubelet.yaml", "--kubeconfig="+nodeConfig+"kubelet.kubeconfig", "--node-ip="+n.Address); err != nil {
		return err
	}
	return c.Daemon(n.Box, "kube-proxy", "--config="+nodeConfig+"kube-proxy.yaml")
}
