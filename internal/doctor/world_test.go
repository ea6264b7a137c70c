package doctor

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/survey"
)

const (
	helmRelease = "meta.helm.sh/release-name"

	soundCorefile = `.:53 {
    errors
    kubernetes cluster.local in-addr.arpa {
        pods insecure
    }
    prometheus :9153
    forward . 192.0.2.1 192.0.2.2
    cache 30
    loop
}
`
	agentCorefile = ".:53 {\n    bind __PILLAR__LOCAL__DNS__\n    forward . __PILLAR__CLUSTER__DNS__\n}\n"

	soundDeployment = `
metadata: {namespace: kube-system, name: coredns}
spec:
  replicas: 2
  selector: {matchLabels: {k8s-app: kube-dns}}
  template:
    metadata: {labels: {k8s-app: kube-dns, pod-template-hash: h}}
    spec:
      dnsPolicy: Default
      topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname}]
      containers:
        - {name: coredns, image: dns, args: [-conf, /etc/coredns/Corefile], resources: {limits: {memory: 170Mi}},
           volumeMounts: [{name: config, mountPath: /etc/coredns}, {name: tls, mountPath: /etc/tls}]}
      volumes: [{name: config, configMap: {name: coredns}}, {name: tls, secret: {secretName: tls}}]`
	soundDaemonSet = `
metadata: {namespace: kube-system, name: local}
spec:
  template:
    spec:
      hostNetwork: true
      containers: [{name: cache, image: keeldns, args: [node, -localip=169.254.20.10], volumeMounts: [{name: config, mountPath: /etc/coredns}]}]
      volumes: [{name: config, configMap: {name: local}}]
status: {desiredNumberScheduled: 3}`
)

var (
	now        = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	errRefused = errors.New("forbidden")
)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

func parsed[T any](text string) *T {
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		panic(err)
	}
	return value
}

// world is a healthy cluster of three nodes, for a case to spoil. Its pods started before the ConfigMap last changed.
type world struct {
	server     survey.Server
	service    *corev1.Service
	deployment *appsv1.Deployment
	agents     *appsv1.DaemonSet // Nil at first.
	configMaps map[string]*corev1.ConfigMap
	budgets    []policyv1.PodDisruptionBudget
	nodes      []*survey.Node
	// replicaNodes and agentNodes have a pod each.
	replicaNodes, agentNodes []string
}

func newWorld() *world {
	w := &world{
		server: survey.Keeldns,
		service: parsed[corev1.Service](`{metadata: {namespace: kube-system, name: kube-dns}, spec: {selector: {k8s-app: kube-dns},
			clusterIP: 10.96.0.10, clusterIPs: [10.96.0.10], ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53, protocol: TCP}]}}`),
		deployment:   parsed[appsv1.Deployment](soundDeployment),
		configMaps:   map[string]*corev1.ConfigMap{},
		replicaNodes: []string{"n1", "n2"},
	}
	w.setFile("coredns", "Corefile", soundCorefile)
	w.addBudget("dns", "maxUnavailable: 1")
	for i := range 3 {
		w.nodes = append(w.nodes, &survey.Node{Name: fmt.Sprint("n", i+1), Labels: map[string]string{}})
		w.nodes[i].Kubelet = survey.Kubelet{ClusterDNS: []string{"10.96.0.10"}, ClusterDomain: "cluster.local"}
	}
	return w
}

func (w *world) setFile(configMap, key, text string) {
	if w.configMaps[configMap] == nil {
		meta := metav1.ObjectMeta{Namespace: "kube-system", Name: configMap, CreationTimestamp: ago(time.Hour)}
		w.configMaps[configMap] = &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{}}
	}
	w.configMaps[configMap].Data[key] = text
}

func (w *world) edit(old, new string) {
	w.setFile("coredns", "Corefile", strings.Replace(w.configMaps["coredns"].Data["Corefile"], old, new, 1))
}

func (w *world) addBudget(name, rule string) {
	b := parsed[policyv1.PodDisruptionBudget](`{metadata: {namespace: kube-system}, spec: {selector: {matchLabels: {k8s-app: kube-dns}}, ` + rule + `}}`)
	b.Name = name
	w.budgets = append(w.budgets, *b)
}

func (w *world) addAgents(nodes ...string) {
	w.agents, w.agentNodes = parsed[appsv1.DaemonSet](soundDaemonSet), nodes
	w.setFile("local", "Corefile.base", agentCorefile)
}

func (w *world) podSpec() *corev1.PodSpec { return &w.deployment.Spec.Template.Spec }

func (w *world) underOperator() {
	labels := map[string]string{v1alpha1.ManagedByLabel: v1alpha1.ManagedBy, v1alpha1.ResourceLabel: "main"}
	w.deployment.Labels, w.configMaps["coredns"].Labels, w.budgets[0].Labels = labels, labels, labels
}

func podsOn(nodes []string, name, ownerKind, owner string, template *corev1.PodTemplateSpec) (pods []*corev1.Pod) {
	for i, node := range nodes {
		pod := parsed[corev1.Pod](fmt.Sprintf(`{metadata: {namespace: kube-system, name: %s-%d, ownerReferences: [{controller: true, kind: %s, name: %s}]},
			status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: %s, state: {running: {}}}]}}`,
			name, i+1, ownerKind, owner, template.Spec.Containers[0].Name))
		pod.Labels, pod.Spec, pod.Status.StartTime = template.Labels, *template.Spec.DeepCopy(), new(ago(2*time.Hour))
		pod.Spec.NodeName = node
		pods = append(pods, pod)
	}
	return pods
}

// seen gives the facts, with every pod sound.
func (w *world) seen(t *testing.T) *facts.Cluster {
	workloads := []*survey.Workload{survey.OfDeployment(w.deployment)}
	pods := podsOn(w.replicaNodes, "dns", "ReplicaSet", "coredns-h", &w.deployment.Spec.Template)
	if w.agents != nil {
		workloads = append(workloads, survey.OfDaemonSet(w.agents))
		pods = append(pods, podsOn(w.agentNodes, "local", "DaemonSet", "local", &w.agents.Spec.Template)...)
	}
	c := &facts.Cluster{DNS: survey.Assemble([]*corev1.Service{w.service}, workloads, pods), Now: now, Configs: map[*survey.Workload]facts.Try[*facts.Config]{}}
	c.Nodes.Value, c.Budgets.Value, c.ServiceCount.Value, c.PodCount.Value = w.nodes, w.budgets, 100, 300
	for i, service := range []string{"new", "old"} {
		c.Names.Value = append(c.Names.Value, &facts.Name{Namespace: "shop", Service: service, Addresses: []netip.Addr{netip.AddrFrom4([4]byte{10, 96, 1, byte(i)})}})
	}
	for _, workload := range workloads {
		files, err := survey.FilesOf(&workload.Template.Spec, func(name string) (*corev1.ConfigMap, error) { return w.configMaps[name], nil })
		if err != nil {
			t.Fatal(err)
		}
		config, err := facts.ConfigOf(c.DNS, workload, files)
		c.Configs[workload] = facts.Try[*facts.Config]{Value: config, Err: err}
		for _, pod := range workload.Pods {
			c.Visits = append(c.Visits, w.visit(pod, config, c.Names.Value))
		}
	}
	return c
}

func (w *world) visit(pod *survey.Pod, config *facts.Config, names []*facts.Name) *facts.Visit {
	v := &facts.Visit{Pod: pod, Before: &facts.Metrics{Server: w.server, Version: "1"}}
	v.Metrics.Value = &facts.Metrics{Server: w.server, Version: "1", Traces: map[string]float64{}, Replies: map[string]float64{"192.0.2.1:53": 6, "192.0.2.2:53": 6}}
	if pod.Agent || config == nil {
		return v
	}
	for _, name := range names {
		v.Answers.Value = append(v.Answers.Value, facts.Answer{Name: name, Asked: name.Service + ".shop.svc.cluster.local.", Rcode: "NOERROR", Addresses: name.Addresses})
	}
	for _, forward := range config.Forwards() {
		v.Probes.Value = append(v.Probes.Value, facts.Probe{Forward: forward, Asked: 11})
		v.Metrics.Value.Traces[forward.Zone]++
	}
	return v
}

// crash has a pod wait for its next restart, after these last words.
func crash(v *facts.Visit, last string) {
	v.Status.Conditions = nil
	v.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	*v = facts.Visit{Pod: v.Pod, Metrics: facts.Try[*facts.Metrics]{Err: errors.New("it is not running")}}
	v.Log.Value = facts.ParseLog(now.Format(time.RFC3339Nano) + " " + last)
}

func failQuestions(v *facts.Visit, rcode string) {
	p := &v.Probes.Value[0]
	p.Asked, p.Failures, p.TraceFailed = 1, []string{rcode}, true
}

func forget(v *facts.Visit, answer int) {
	v.Answers.Value[answer].Rcode, v.Answers.Value[answer].Addresses = "NXDOMAIN", nil
}
