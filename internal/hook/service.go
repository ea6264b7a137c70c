package hook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// addedPorts is the annotation that lists the ports which the chart must go on leaving out of its manifest.
const addedPorts = "keeldns/added-ports"

// ServiceAddress is the cluster IP that the kubelet has told this pod of. It is invalid if there is no such Service.
func ServiceAddress(getenv func(string) string, service string) netip.Addr {
	address, _ := netip.ParseAddr(getenv(strings.ToUpper(strings.ReplaceAll(service, "-", "_")) + "_SERVICE_HOST"))
	return address
}

// servicePort keeps every field, so that it can be written back.
type servicePort map[string]json.RawMessage

func (p servicePort) name() string { return strings.Trim(string(p["name"]), `"`) }

type service struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Ports []servicePort `json:"ports"`
	} `json:"spec"`
}

// AddPorts gives a Service those of a JSON list of ports that it lacks. Helm's own patches tell ports apart by number
// alone, so they can neither put TCP beside UDP, nor take it away again in a rollback.
func (a API) AddPorts(ctx context.Context, name string, list []byte) error {
	var ports []servicePort
	if err := json.Unmarshal(list, &ports); err != nil {
		return fmt.Errorf("the ports to add: %w", err)
	}
	where := object{"api/v1", "services/" + name}
	live, err := get[service](ctx, a, where)
	if err == nil {
		var names []string
		for _, port := range ports {
			names = append(names, port.name())
			if !slices.ContainsFunc(live.Spec.Ports, func(p servicePort) bool { return p.name() == port.name() }) {
				live.Spec.Ports = append(live.Spec.Ports, port)
			}
		}
		live.Metadata.Annotations = map[string]string{addedPorts: strings.Join(names, ",")}
		err = patch(ctx, a, where, live)
	}
	if err != nil {
		return fmt.Errorf("adding ports to the Service %s: %w", name, err)
	}
	return nil
}
