package manifests

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// NodeWatch is what the central replicas serve their Corefile with. The agent gets the same, and fits the Corefile to
// the host's network itself.
type NodeWatch struct {
	// ConfigMap holds the key Corefile. All its keys are mounted at /etc/coredns, so hosts and zone files come along.
	// A new name rolls the agents, and a change under the same name is served by all of them at once.
	ConfigMap string
	// ServiceAccount is the central replicas', which has just the rights that the Corefile needs.
	ServiceAccount string
	// Volumes, Mounts and Env are for other files and for variables that the Corefile names.
	Volumes []corev1.Volume
	Mounts  []corev1.VolumeMount
	Env     []corev1.EnvVar
}

func (w *NodeWatch) check() error {
	if w.ConfigMap == "" || w.ServiceAccount == "" {
		return errors.New("a node agent that watches the cluster needs the ConfigMap and the ServiceAccount of the central replicas")
	}
	for _, volume := range w.Volumes {
		if volume.Name == ConfigVolume || volume.Name == "run" {
			return fmt.Errorf("the node agent has a volume named %q of its own", volume.Name)
		}
	}
	return nil
}
