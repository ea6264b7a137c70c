// Package operator has the manifest that installs the operator.
package operator

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// The names of the operator's own objects. They are those of the kops manifest.
const (
	Namespace = "coredns-system"
	Name      = "coredns-operator"
)

// Selector finds the operator's Deployment, and its pods.
const Selector = "k8s-app=" + Name

// Placeholder stands for the image in operator.yaml.
const Placeholder = "KEELDNS_IMAGE"

var (
	//go:embed addons.x-k8s.io_coredns.yaml
	definition []byte
	//go:embed operator.yaml
	operator []byte
	//go:embed system-coredns.yaml
	serverRole []byte
)

// Manifest gives the CRD, the operator with its rights, and the DNS server's ClusterRole and binding.
func Manifest(image string) ([]byte, error) {
	// The kubelet expands $(NAME) in arguments.
	if image == "" || strings.ContainsAny(image, "$ \t\r\n") {
		return nil, errors.New("the operator needs an image, such as registry.example/keeldns:0.3.0")
	}
	quoted, err := json.Marshal(image)
	if err != nil {
		return nil, err
	}
	separator := []byte("---\n")
	filled := bytes.ReplaceAll(operator, []byte(Placeholder), quoted)
	return slices.Concat(bytes.TrimPrefix(definition, separator), separator, serverRole, separator, filled), nil
}
