package survey

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/kube"
)

// Files are what a server's container would find if it started now.
type Files struct {
	// Corefile is the path of the Corefile, or of an agent's template. ByPath lacks it if no ConfigMap gives it.
	Corefile string
	ByPath   map[string]File
	// Opaque are the mounts of Secrets, host paths and the like, which are not read.
	Opaque []string
	// Missing are the ConfigMaps and keys without which the kubelet will not start the container.
	Missing []File
	// Env has the variables whose values stand in the spec, and OpaqueEnv names the others.
	Env       map[string]string
	OpaqueEnv []string
}

// File is a key of a ConfigMap in the pod's namespace.
type File struct {
	ConfigMap, Key, Text string
	// Meta is the ConfigMap's, or nil if there is none.
	Meta *metav1.ObjectMeta
}

// ReadFiles reads the ConfigMaps that a pod or a template mounts in its server's container.
func ReadFiles(ctx context.Context, client *kube.Client, namespace string, spec *corev1.PodSpec) (*Files, error) {
	return FilesOf(spec, func(name string) (*corev1.ConfigMap, error) {
		configMap, err := kube.ConfigMaps.Get(ctx, client, namespace, name)
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return configMap, err
	})
}

// FilesOf is ReadFiles with another source of ConfigMaps, which gives nil for one that does not exist.
func FilesOf(spec *corev1.PodSpec, get func(name string) (*corev1.ConfigMap, error)) (*Files, error) {
	program := ProgramOf(spec)
	f := &Files{ByPath: map[string]File{}, Env: map[string]string{}}
	for _, mount := range program.Container.VolumeMounts {
		sources, opaque := configMapsOf(spec, mount.Name)
		if opaque {
			f.Opaque = append(f.Opaque, path.Clean(mount.MountPath))
		}
		for _, source := range sources {
			configMap, err := get(source.Name)
			if err != nil {
				return nil, fmt.Errorf("reading ConfigMap %s: %w", source.Name, err)
			}
			f.mount(mount, source, configMap)
		}
	}
	for _, variable := range program.Container.Env {
		if variable.ValueFrom == nil {
			f.Env[variable.Name] = variable.Value
		} else {
			f.OpaqueEnv = append(f.OpaqueEnv, variable.Name)
		}
	}
	for _, f.Corefile = range program.corefilePaths() {
		if _, found := f.ByPath[f.Corefile]; found {
			break
		}
	}
	return f, nil
}

// configMapsOf also says whether the volume holds anything else.
func configMapsOf(spec *corev1.PodSpec, volume string) (sources []corev1.ConfigMapProjection, opaque bool) {
	for _, v := range spec.Volumes {
		switch {
		case v.Name != volume:
		case v.ConfigMap != nil:
			return []corev1.ConfigMapProjection{{LocalObjectReference: v.ConfigMap.LocalObjectReference, Items: v.ConfigMap.Items, Optional: v.ConfigMap.Optional}}, false
		case v.Projected != nil:
			for _, source := range v.Projected.Sources {
				if source.ConfigMap != nil {
					sources = append(sources, *source.ConfigMap)
				}
			}
			return sources, len(sources) < len(v.Projected.Sources)
		}
	}
	return nil, true
}

func (f *Files) mount(mount corev1.VolumeMount, source corev1.ConfigMapProjection, configMap *corev1.ConfigMap) {
	miss := func(key string) {
		if source.Optional == nil || !*source.Optional {
			f.Missing = append(f.Missing, File{ConfigMap: source.Name, Key: key})
		}
	}
	if configMap == nil {
		miss("")
		return
	}
	data := map[string]string{}
	maps.Copy(data, configMap.Data)
	for key, bytes := range configMap.BinaryData {
		data[key] = string(bytes)
	}
	items := source.Items
	if len(items) == 0 {
		for _, key := range slices.Sorted(maps.Keys(data)) {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	for _, item := range items {
		text, found := data[item.Key]
		if !found {
			miss(item.Key)
		} else if rest, inside := within(path.Join("/", mount.SubPath), path.Join("/", item.Path)); inside {
			f.ByPath[path.Join(mount.MountPath, rest)] = File{source.Name, item.Key, text, &configMap.ObjectMeta}
		}
	}
}

// Hides says whether a path lies in one of the Opaque mounts.
func (f *Files) Hides(name string) bool {
	return slices.ContainsFunc(f.Opaque, func(mount string) bool {
		_, inside := within(mount, name)
		return inside
	})
}

// within gives the rest of a path that is the folder itself or lies in it.
func within(folder, name string) (rest string, inside bool) {
	return strings.CutPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/")
}
