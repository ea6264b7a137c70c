package doctor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

func (e *exam) service() string {
	for _, s := range e.Services {
		e.needProtocol(s, corev1.ProtocolTCP, "a look-up whose answer does not fit in a datagram hangs, and node agents cannot ask it")
		e.needProtocol(s, corev1.ProtocolUDP, "nearly every look-up fails")
	}
	if len(e.Services) == 0 {
		return "there is none"
	}
	return "port 53 has UDP and TCP in " + words.List(mapped(e.Services, (*corev1.Service).GetName))
}

func (e *exam) needProtocol(s *corev1.Service, protocol corev1.Protocol, without string) {
	if slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == survey.Port && p.Protocol == protocol }) {
		return
	}
	port := corev1.ServicePort{Name: "dns-" + strings.ToLower(string(protocol)), Protocol: protocol, Port: survey.Port, TargetPort: intstr.FromInt32(survey.Port)}
	for slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == port.Name }) {
		port.Name += "-53"
	}
	// A number, since a container's named port has only one protocol.
	if i := slices.IndexFunc(e.Replicas, func(p *survey.Pod) bool { return p.Behind(s) }); i >= 0 {
		port.TargetPort = intstr.FromInt32(int32(e.Replicas[i].DNSPort))
	}
	// A merge patch goes by the port's number, and would replace the other protocol.
	steps := []string{`{"op":"add","path":"/spec/ports/-","value":` + asJSON(port) + `}`}
	if s.Spec.Ports[0].Name == "" { // Only a single port may have no name.
		steps = append(steps, `{"op":"add","path":"/spec/ports/0/name","value":"dns"}`)
	}
	e.find(Finding{
		Severity: Error, Objects: []string{object("Service", s)},
		Problem: fmt.Sprintf("%s has no %s on port 53, so %s", object("Service", s), protocol, without),
		Fix: e.fixAt(s, edit{
			advice: "add the port", value: "use_tcp on a zone of servers",
			direct: []string{"patch", reference("service", s), "--type=json", "-p", "[" + strings.Join(steps, ",") + "]"},
		}),
	})
}
