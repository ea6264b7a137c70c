package manifests

import (
	"cmp"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

const (
	dnsPort = 53
	// farewell is how long a replica goes on answering once it is told to go, while kube-proxy drops it. It is kubeadm's.
	farewell = 5 * time.Second
	// lameduck is keeldns's farewell, with the time before it that its readiness probe takes to fail. kube-proxy keeps
	// UDP flows on a replica for as long as that passes.
	lameduck = farewell + 4*time.Second
	// stateFolder is in the pod's shared memory, which outlives a container as an emptyDir does. With an emptyDir,
	// kubectl drain would refuse the pod unless it is given --delete-emptydir-data.
	stateFolder = "/dev/shm/keeldns"
)

// deployment leaves out the replicas and the strategy unless the resource gives them, so that a patch can.
func (s *settings) deployment(outline Outline) (*appsv1.Deployment, error) {
	replicas, err := s.replicas()
	if err != nil {
		return nil, err
	}
	d := &appsv1.Deployment{TypeMeta: kind("apps/v1", "Deployment"), ObjectMeta: named(Name), Spec: appsv1.DeploymentSpec{
		Replicas: replicas,
		Selector: selecting(labels.Set{AppLabel: App}),
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels.Set{AppLabel: App, EngineLabel: string(s.engine)}},
			Spec:       s.pod(outline),
		},
		ProgressDeadlineSeconds: new(int32(180)),
		RevisionHistoryLimit:    new(int32(3)),
	}}
	d.Labels[EngineLabel] = string(s.engine)
	if s.UpdateStrategy != nil {
		d.Spec.Strategy = *s.UpdateStrategy
	}
	return d, nil
}

// strategy starts a new replica before an old one goes. Under required anti-affinity one may also go first, since an API
// server before 1.31 drops matchLabelKeys, and then the new one has no node.
func (s *settings) strategy(replicas int32) appsv1.DeploymentStrategy {
	unavailable := intstr.FromInt32(0)
	if s.AntiAffinity == v1alpha1.Required && replicas > 1 {
		unavailable = intstr.FromInt32(1)
	}
	return appsv1.DeploymentStrategy{
		Type:          appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: &unavailable},
	}
}

func (s *settings) pod(outline Outline) corev1.PodSpec {
	pod := corev1.PodSpec{
		ServiceAccountName: Name,
		PriorityClassName:  cmp.Or(s.PriorityClassName, "system-cluster-critical"),
		DNSPolicy:          corev1.DNSDefault,
		NodeSelector:       labels.Merge(labels.Set{corev1.LabelOSStable: "linux"}, s.NodeSelector),
		Tolerations:        s.Tolerations,
		Affinity:           &corev1.Affinity{PodAntiAffinity: s.antiAffinity()},
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: selecting(labels.Set{AppLabel: App}), MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey},
		}},
		SecurityContext: &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		Containers:      []corev1.Container{s.server(outline)},
		Volumes: []corev1.Volume{{Name: ConfigVolume, VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: Name}},
		}}},
	}
	if s.ZoneSpread == v1alpha1.Required {
		pod.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.DoNotSchedule
		pod.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}
	if len(pod.Tolerations) == 0 {
		pod.Tolerations = []corev1.Toleration{
			{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists},
			{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule},
		}
	}
	if s.engine == v1alpha1.EngineKeeldns { // CoreDNS's images run as root before 1.11.
		pod.SecurityContext.RunAsNonRoot = new(true)
	}
	if s.cluster.PullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: s.cluster.PullSecret}}
	}
	if grace := seconds(outline.lameduck + farewell); grace > corev1.DefaultTerminationGracePeriodSeconds {
		pod.TerminationGracePeriodSeconds = &grace
	}
	return pod
}

// antiAffinity holds among the replicas of one revision. So a new one can start beside the old one that it replaces, and
// a rollout with as many replicas as nodes needs no free node.
func (s *settings) antiAffinity() *corev1.PodAntiAffinity {
	term := corev1.PodAffinityTerm{
		TopologyKey: corev1.LabelHostname, LabelSelector: selecting(labels.Set{AppLabel: App}),
		MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey},
	}
	if s.AntiAffinity == v1alpha1.Required {
		return &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}
	}
	return &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}}}
}

func (s *settings) server(outline Outline) corev1.Container {
	c := corev1.Container{
		Name: Name, Image: s.image, Args: []string{"-conf", configFolder + "/" + CorefileKey},
		Ports: []corev1.ContainerPort{
			{Name: "dns", ContainerPort: dnsPort, Protocol: corev1.ProtocolUDP},
			{Name: "dns-tcp", ContainerPort: dnsPort, Protocol: corev1.ProtocolTCP},
			{Name: "metrics", ContainerPort: cmp.Or(outline.metricsPort, metricsPort), Protocol: corev1.ProtocolTCP},
		},
		Resources:                s.resources(),
		VolumeMounts:             []corev1.VolumeMount{{Name: ConfigVolume, MountPath: configFolder, ReadOnly: true}},
		LivenessProbe:            &corev1.Probe{ProbeHandler: probe("/health", outline.healthPort), InitialDelaySeconds: 60, TimeoutSeconds: 5, FailureThreshold: 5},
		ReadinessProbe:           &corev1.Probe{ProbeHandler: probe("/ready", outline.readyPort), PeriodSeconds: 2, TimeoutSeconds: 2, FailureThreshold: 2},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_BIND_SERVICE"}},
		},
	}
	if s.engine == v1alpha1.EngineKeeldns {
		c.Args = append(c.Args, "-state-dir", stateFolder, "-lameduck", lameduck.String())
	}
	if s.KernelCache {
		c.Args = append(c.Args, "-kernel-cache", "eth0")
		c.SecurityContext.Capabilities.Add = append(c.SecurityContext.Capabilities.Add, "BPF", "NET_ADMIN")
	}
	if s.engine == v1alpha1.EngineCoreDNS && outline.lameduck < farewell {
		c.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds(farewell - outline.lameduck)}}}
	}
	return c
}

// probe falls back on the DNS port for a Corefile that lacks the directive, whose pods would otherwise never be ready.
func probe(path string, port int32) corev1.ProbeHandler {
	if port == 0 {
		return corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("dns-tcp")}}
	}
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}}
}

func seconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }

func selecting(set labels.Set) *metav1.LabelSelector { return &metav1.LabelSelector{MatchLabels: set} }

// ServerOf finds the DNS server among a pod's containers, or gives nil.
func ServerOf(pod *corev1.PodSpec) *corev1.Container {
	if i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == Name }); i >= 0 {
		return &pod.Containers[i]
	}
	return nil
}
