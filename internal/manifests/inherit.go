package manifests

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// EarlierServer finds the server in somebody else's pod, where it may have any name, or come after a sidecar.
func EarlierServer(pod *corev1.PodSpec) *corev1.Container {
	return cmp.Or(ServerOf(pod), &pod.Containers[0])
}

// MountedConfig names the ConfigMap that has a pod's Corefile. The kops operator's has a hash in its name.
func MountedConfig(pod *corev1.PodSpec) string {
	for _, volume := range pod.Volumes {
		if volume.Name == ConfigVolume && volume.ConfigMap != nil {
			return volume.ConfigMap.Name
		}
	}
	return Name
}

// inherit gives a pod those volumes and variables of its predecessor that the files name. Without them a take-over
// would lose, say, the names in k3s's coredns-custom, and no check would notice.
func inherit(pod, predecessor *corev1.PodSpec, files map[string]string) {
	if predecessor == nil || len(predecessor.Containers) == 0 {
		return
	}
	text := strings.Join(slices.Collect(maps.Values(files)), "\n")
	server, old := ServerOf(pod), EarlierServer(predecessor)
	for _, variable := range old.Env {
		if strings.Contains(text, "{$"+variable.Name+"}") || strings.Contains(text, "{%"+variable.Name+"%}") {
			server.Env = append(server.Env, *variable.DeepCopy())
		}
	}
	for _, mount := range old.VolumeMounts {
		at := path.Clean(mount.MountPath)
		named := strings.Contains(text, at) || strings.Contains(text, "import "+strings.TrimPrefix(at, configFolder+"/"))
		i := slices.IndexFunc(predecessor.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if !named || i < 0 || mount.Name == ConfigVolume || at == configFolder {
			continue
		}
		server.VolumeMounts = append(server.VolumeMounts, *mount.DeepCopy())
		if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
			pod.Volumes = append(pod.Volumes, *predecessor.Volumes[i].DeepCopy())
		}
	}
}
