package image

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/keeldns/keeldns/internal/version"
)

// WriteArchive writes the images as a tar file of an OCI image layout. For tools that know only the format of
// docker save, which has one image to a name, the first image is listed in that way too.
//
// With the zero tag the images have only the version for a name, and whoever loads them gives the rest.
func WriteArchive(w io.Writer, tag name.Tag, index v1.ImageIndex) error {
	a := archive{"oci-layout": []byte(`{"imageLayoutVersion":"1.0.0"}`)}
	annotations := map[string]string{"org.opencontainers.image.ref.name": cmp.Or(tag.TagStr(), version.Number)}
	var names []string
	if tag != (name.Tag{}) {
		annotations["io.containerd.image.name"], names = tag.String(), []string{tag.String()}
	}
	named := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: v1.Descriptor{Annotations: annotations}})
	var err error
	if a["index.json"], err = named.RawManifest(); err != nil {
		return err
	}
	if _, err := a.addBlob(index.RawManifest); err != nil {
		return err
	}
	list, err := index.IndexManifest()
	if err != nil {
		return err
	}
	for i, entry := range list.Manifests {
		img, err := index.Image(entry.Digest)
		if err != nil {
			return err
		}
		saved, err := a.addImage(img)
		if err != nil {
			return err
		}
		if i == 0 {
			saved.RepoTags = names
			if a["manifest.json"], err = json.Marshal(tarball.Manifest{saved}); err != nil {
				return err
			}
		}
	}
	files := []File{{Path: "blobs/", Mode: 0o755}, {Path: "blobs/sha256/", Mode: 0o755}}
	for _, file := range slices.Sorted(maps.Keys(a)) {
		files = append(files, File{Path: file, Mode: 0o644, Content: a[file]})
	}
	return WriteTar(w, files)
}

// archive holds files by their paths.
type archive map[string][]byte

func (a archive) addImage(img v1.Image) (saved tarball.Descriptor, err error) {
	if _, err := a.addBlob(img.RawManifest); err != nil {
		return saved, err
	}
	if saved.Config, err = a.addBlob(img.RawConfigFile); err != nil {
		return saved, err
	}
	layers, err := img.Layers()
	if err != nil {
		return saved, err
	}
	for _, layer := range layers {
		file, err := a.addBlob(func() ([]byte, error) { return compressed(layer) })
		if err != nil {
			return saved, err
		}
		saved.Layers = append(saved.Layers, file)
	}
	return saved, nil
}

func (a archive) addBlob(read func() ([]byte, error)) (file string, err error) {
	content, err := read()
	if err != nil {
		return "", err
	}
	file = fmt.Sprintf("blobs/sha256/%x", sha256.Sum256(content))
	a[file] = content
	return file, nil
}

func compressed(layer v1.Layer) ([]byte, error) {
	r, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
