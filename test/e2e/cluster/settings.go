//go:build linux

package cluster

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"
)

//go:embed config
var configs embed.FS

// settings are what the files in config are filled in with.
type settings struct {
	Options
	Version, ControlIP, PodRange, NodePodRange string
	Registry, DNSTag, ClientImage, CNIDir      string
}

// newSettings also makes sure that the host has every program.
func newSettings(options Options) (settings, error) {
	s := settings{Options: options, ControlIP: controlIP, PodRange: podRange, Registry: Registry, DNSTag: kubeadmDNSTag, ClientImage: ClientImage}
	var missing []string
	for program := range strings.FieldsSeq(`etcd kube-apiserver kube-controller-manager kube-scheduler kubeadm kubectl
		kubelet kube-proxy containerd ctr runc ip iptables nft nsenter gcc musl-gcc`) {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	for _, dir := range []string{"/opt/cni/bin", "/usr/libexec/cni", "/usr/lib/cni"} {
		if _, err := os.Stat(filepath.Join(dir, "bridge")); err == nil {
			s.CNIDir = dir
		}
	}
	if s.CNIDir == "" {
		missing = append(missing, "the CNI plugins")
	}
	if missing != nil {
		return s, fmt.Errorf("the cluster needs %s; see docs/testing.md", strings.Join(missing, ", "))
	}
	// Left to itself, kubeadm would ask the internet for a version.
	version, err := exec.Command("kubeadm", "version", "--output=short").Output()
	s.Version = strings.TrimSpace(string(version))
	return s, err
}

func (s settings) render(file string) (string, error) {
	parsed, err := template.ParseFS(configs, "config/"+file)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = parsed.Execute(&text, s)
	return text.String(), err
}

func (s settings) write(dir string, files ...string) error {
	for _, file := range files {
		text, err := s.render(file)
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(dir, file), text); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(file, text string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(text), 0o600)
}
