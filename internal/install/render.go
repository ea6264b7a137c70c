package install

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/terminal"
)

var errNoImage = errors.New("give keeldns's image with --image: there is no public one (see docs/images.md)")

// Render gives manifests that need no operator, and prints its warnings.
func (in *Input) Render(image string, warnings terminal.Printer) ([]byte, error) {
	if in.noProvider() && in.resource.Spec.NodeLocal == nil {
		warn(warnings, in.warnings(new(manifests.DNS))...)
		return []byte("# dns.provider is none, and there is no nodelocal.ip_address: keeldns has nothing to run.\n"), nil
	}
	cluster := manifests.Cluster{Image: image}
	if in.rke != nil {
		if image == "" {
			return nil, errNoImage
		}
		cluster.Size.Nodes = int64(in.rke.Workers)
	}
	dns, err := in.render(in.named(defaultName), cluster)
	if err != nil {
		return nil, err
	}
	warn(warnings, in.warnings(dns)...)
	objects := dns.Objects()
	if in.noProvider() {
		objects = dns.NodeObjects
	}
	// Without the operator, only this brings a changed Corefile that lacks "reload" to the pods.
	metav1.SetMetaDataAnnotation(&dns.Deployment.Spec.Template.ObjectMeta, "checksum/config", fmt.Sprintf("%x", sha256.Sum256(mustJSON(dns.ConfigMap.Data))))

	var manifest bytes.Buffer
	for _, line := range in.header(dns) {
		fmt.Fprintf(&manifest, "# %s\n", line)
	}
	text, err := manifests.YAML(objects)
	return append(manifest.Bytes(), text...), err
}

func (in *Input) noProvider() bool { return in.rke != nil && in.rke.NoProvider }

func (in *Input) header(dns *manifests.DNS) (lines []string) {
	if in.resource.Spec.Autoscale != nil {
		lines = append(lines, fmt.Sprintf("Only the operator autoscales (keeldns install). Here the number of replicas is fixed at %d.", *dns.Deployment.Spec.Replicas))
	}
	if in.rke != nil {
		return slices.Concat(in.rke.Advice(), lines)
	}
	nameserver := dns.Service.Spec.ClusterIP
	if addresses := agentAddresses(dns); len(addresses) > 0 && !slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.String() == nameserver }) {
		nameserver = addresses[0].String()
	}
	return append([]string{fmt.Sprintf("Run every kubelet with --cluster-dns=%s --cluster-domain=%s.", nameserver, dns.DNSDomain)}, lines...)
}

func agentAddresses(dns *manifests.DNS) []netip.Addr {
	if agents := manifests.First[*appsv1.DaemonSet](dns.NodeObjects); agents != nil {
		return survey.ProgramOf(&agents.Spec.Template.Spec).LocalIPs
	}
	return nil
}

// render also checks the Corefile, and leads each error back to the user's file.
func (in *Input) render(resource *v1alpha1.CoreDNS, cluster manifests.Cluster) (*manifests.DNS, error) {
	dns, err := manifests.Render(resource, cluster)
	if err == nil {
		err = dns.Check()
	}
	if err == nil {
		return dns, nil
	}
	var problems []error
	for line := range strings.SplitSeq(err.Error(), "\n") {
		if strings.HasPrefix(line, manifests.CorefileKey+":") && resource.Spec.Corefile == "" && cluster.Config != nil {
			problems = append(problems, fmt.Errorf("ConfigMap %s: %s", survey.Name(cluster.Config), line))
		} else {
			problems = append(problems, errors.New(in.locate(line)))
		}
	}
	return nil, errors.Join(problems...)
}

func (in *Input) warnings(dns *manifests.DNS) (all []string) {
	if in.rke != nil {
		all = slices.Clone(in.rke.Warnings)
	}
	for _, warning := range dns.Warnings {
		all = append(all, in.locate(warning))
	}
	return all
}

// The renderer's messages start with a line of the Corefile, or with a field.
var (
	corefileLine = regexp.MustCompile(`^Corefile:(\d+): `)
	fieldPath    = regexp.MustCompile(`^(?:spec\.)?([\w.]*)(?:\[(\d+)\])?`)
)

// locate puts a place in the user's file before a message of the renderer.
func (in *Input) locate(message string) string {
	if !in.source.Given() {
		return message
	}
	spec := in.source.At("spec")
	if text, parts := spec.At("corefile"), corefileLine.FindStringSubmatch(message); text.Given() && parts != nil {
		if n, _ := strconv.Atoi(parts[1]); n <= strings.Count(strings.TrimSuffix(text.Text(), "\n"), "\n")+1 {
			return text.Line(n).Errorf("%s", strings.TrimPrefix(message, parts[0])).Error()
		}
	}
	parts := fieldPath.FindStringSubmatch(message)
	field := spec.At(strings.Split(parts[1], ".")...)
	if i, err := strconv.Atoi(parts[2]); err == nil && i < len(field.Items()) {
		field = field.Items()[i]
	}
	return field.Place() + ": " + message
}
