//go:build e2e && linux

package large

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/internal/selfsigned"
	"github.com/keeldns/keeldns/test/internal/wait"
)

const kubeconfig = `current-context: large
contexts: [{name: large, context: {cluster: large, user: admin}}]
clusters: [{name: large, cluster: {server: "https://127.0.0.1:%d", certificate-authority: cert.pem}}]
users: [{name: admin, user: {token: admin}}]
`

// cluster is a real etcd and API server on loopback, without controllers.
type cluster struct {
	dir         string
	certificate *selfsigned.Certificate
	apiServer   *process.Process
	client      *kube.Client
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func freePort(b *testing.B) uint16 {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(b, err)
	defer listener.Close()
	return portOf(listener)
}

func portOf(l net.Listener) uint16 { return l.Addr().(*net.TCPAddr).AddrPort().Port() }

func (c *cluster) start(b *testing.B, cmd *exec.Cmd) *process.Process {
	cmd.Dir = c.dir
	p, err := process.Start(cmd, c.dir)
	check(b, err)
	b.Cleanup(p.Kill)
	return p
}

func startCluster(b *testing.B) *cluster {
	certificate, err := selfsigned.New(net.IPv4(127, 0, 0, 1))
	check(b, err)
	c, port := &cluster{dir: b.TempDir(), certificate: certificate}, freePort(b)
	for name, text := range map[string]string{
		"cert.pem": certificate.CertPEM, "key.pem": certificate.KeyPEM, "tokens.csv": "admin,admin,1,system:masters\n",
		"kubeconfig": fmt.Sprintf(kubeconfig, port),
	} {
		check(b, os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600))
	}
	etcd := fmt.Sprint("http://127.0.0.1:", freePort(b))
	c.start(b, exec.Command("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		fmt.Sprint("--listen-peer-urls=http://127.0.0.1:", freePort(b))))
	c.apiServer = c.start(b, exec.Command("kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/12",
		"--tls-cert-file=cert.pem", "--tls-private-key-file=key.pem", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer=large", "--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem",
		"--disable-admission-plugins=ServiceAccount", "--kubelet-preferred-address-types=InternalIP"))
	c.client, err = (&kube.Flags{Kubeconfig: filepath.Join(c.dir, "kubeconfig")}).Connect()
	check(b, err)
	ready := func() bool {
		time.Sleep(200 * time.Millisecond)
		return c.client.Request(http.MethodGet).AbsPath("/readyz").Do(b.Context()).Error() == nil
	}
	if !wait.Until(2*time.Minute, ready) {
		b.Fatalf("the API server has not started: %s", c.apiServer.LogTail())
	}
	return c
}

// create makes an object, and gives a pod its status.
func (c *cluster) create(b *testing.B, collection string, object metav1.Object) {
	body, err := json.Marshal(object)
	if err == nil {
		err = c.client.Request(http.MethodPost).AbsPath(collection).Body(body).Do(b.Context()).Error()
	}
	if _, isPod := object.(*corev1.Pod); isPod && err == nil {
		err = c.client.Request(http.MethodPut).AbsPath(collection, object.GetName(), "status").Body(body).Do(b.Context()).Error()
	}
	if err != nil {
		b.Errorf("creating %s: %v", object.GetName(), err)
	}
}

const systemPods = "/api/v1/namespaces/kube-system/pods"

func nodeName(node int) string  { return fmt.Sprintf("node-%04d", node) }
func agentName(node int) string { return fmt.Sprintf("agent-%04d", node) }

func clientName(node, n int) string { return fmt.Sprintf("app-%d-%d", node, n) }

func clientAddress(node, n int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, byte(128 + node>>8), byte(node), byte(2 + n)})
}

// populate makes the DNS pods, the nodes, whose kubelets are all at one port, and the clients.
func (c *cluster) populate(b *testing.B, kubelet uint16) {
	central, agents := map[string]string{"k8s-app": "kube-dns"}, map[string]string{"k8s-app": "node-local-dns"}
	agentSpec := podSpec("-localip=169.254.20.10")
	agentSpec.HostNetwork = true
	c.create(b, "/api/v1/namespaces/kube-system/services", &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-dns"}, Spec: corev1.ServiceSpec{Selector: central, Ports: []corev1.ServicePort{{Port: 53}}},
	})
	c.create(b, "/apis/apps/v1/namespaces/kube-system/daemonsets", &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "agent"}, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: agents}, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: agents}, Spec: agentSpec},
	}})
	const workers = 8
	var creating sync.WaitGroup
	for first := range workers {
		creating.Go(func() {
			for node := first; node < *nodes; node += workers {
				c.create(b, "/api/v1/nodes", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(node)}, Status: corev1.NodeStatus{
					Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
					DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(kubelet)}},
				}})
				c.create(b, systemPods, runningPod(agentName(node), agents, agentSpec, node, hostAddress(node)))
				for n := range *clients {
					c.create(b, "/api/v1/namespaces/default/pods", runningPod(clientName(node, n), nil, podSpec(), node, clientAddress(node, n)))
				}
			}
		})
	}
	creating.Wait()
	for n := range replicas {
		node := *nodes - 1 - n
		c.create(b, systemPods, runningPod(replicaName(n), central, podSpec(), node, clientAddress(node, *clients)))
	}
}

func replicaName(n int) string { return fmt.Sprint("replica-", n) }

func hostAddress(node int) netip.Addr {
	return netip.AddrFrom4([4]byte{172, 16, byte(node >> 8), byte(node)})
}

// podSpec has enough variables for a pod to take some 5 KB as JSON.
func podSpec(args ...string) corev1.PodSpec {
	container := corev1.Container{Name: "main", Image: "registry.example/keeldns:1", Args: args}
	for n := range 20 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: strings.Repeat("x", 40)})
	}
	return corev1.PodSpec{Containers: []corev1.Container{container}}
}

func runningPod(name string, labels map[string]string, spec corev1.PodSpec, node int, address netip.Addr) *corev1.Pod {
	spec.NodeName = nodeName(node)
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: spec, Status: corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: address.String(), HostIP: hostAddress(node).String(),
		Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Running: new(corev1.ContainerStateRunning)}}},
	}}
}
