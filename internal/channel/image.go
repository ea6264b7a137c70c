package channel

import "strings"

// StockImage is the image that Kubernetes publishes for a release of CoreDNS.
func StockImage(version string) string {
	version = strings.TrimPrefix(version, "v")
	if compare(version, "1.8.0") < 0 { // Both the repository and the form of the tag changed then.
		return "registry.k8s.io/coredns:" + version
	}
	return "registry.k8s.io/coredns/coredns:v" + version
}

// VersionOf reads a version from an image as kubeadm does: the tag, without a v. It is empty if there is no tag.
func VersionOf(image string) string {
	_, tag := split(image)
	return strings.TrimPrefix(tag, "v")
}

func (r Release) usualImage(own string) string {
	switch {
	case r.Engine == CoreDNS:
		return StockImage(r.Version)
	case own == "" || r.Version == "" || r.Version == VersionOf(own):
		return own
	}
	repository, _ := split(own)
	return repository + ":" + r.Version
}

// split takes an image's name apart, and drops its digest.
func split(image string) (repository, tag string) {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndexByte(image, ':'); colon > strings.LastIndexByte(image, '/') {
		return image[:colon], image[colon+1:]
	}
	return image, ""
}
