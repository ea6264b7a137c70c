package manifests

import (
	"path"
	"slices"
	"strings"

	"github.com/coredns/corefile-migration/migration"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/channel"
)

// StockVersion is the release of CoreDNS that an image's tag names, or "" if it names none.
func StockVersion(image string) string {
	if version := channel.VersionOf(image); slices.Contains(migration.ValidVersions(), version) {
		return version
	}
	return ""
}

// releaseField names the field to blame when no release can be chosen.
func releaseField(spec *v1alpha1.Spec) string {
	switch engine := spec.ChosenEngine(); {
	case engine != v1alpha1.EngineKeeldns && engine != v1alpha1.EngineCoreDNS:
		return "engine"
	case spec.Version != "":
		return "version"
	}
	return "channel"
}

// inRegistry moves an image to a private registry, under the last part of its name.
func inRegistry(image, registry string) string {
	if image == "" || registry == "" {
		return image
	}
	return strings.TrimSuffix(registry, "/") + "/" + path.Base(image)
}
