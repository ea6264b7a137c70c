// Package release puts together the files of a release. The same commit and Go release give the same bytes.
package release

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/keeldns/keeldns/deploy/operator"
	"github.com/keeldns/keeldns/internal/image"
	"github.com/keeldns/keeldns/internal/version"
)

// Names of a release's files.
const (
	Chart            = "keeldns-" + version.Number + ".tgz" // As helm package would name it.
	Images           = "keeldns-" + version.Number + "-image.tar"
	OperatorManifest = "keeldns-" + version.Number + "-operator.yaml"
	Checksums        = "SHA256SUMS"
)

// Platform is a system that keeldns runs on.
type Platform struct{ OS, Arch string }

// Platforms are those of a whole release.
func Platforms() []Platform {
	return []Platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}}
}

// Folder is what the platform's archive unpacks to.
func (p Platform) Folder() string { return "keeldns-" + version.Number + "-" + p.OS + "-" + p.Arch }

// Archive is the name of the platform's archive.
func (p Platform) Archive() string { return p.Folder() + ".tar.gz" }

// Plan says what to release.
type Plan struct {
	// Checkout is the top of the git checkout.
	Checkout  string
	Compile   image.Compiler
	Platforms []Platform
	// Image names the images, in their tarball and in the operator's manifest. It may be zero.
	Image name.Tag
}

// Build gives the release's files in the order of their names, and then their checksums.
func (p Plan) Build(ctx context.Context) ([]image.File, error) {
	shipped, err := trackedFiles(ctx, p.Checkout)
	if err != nil {
		return nil, err
	}
	chart, err := packChart(shipped)
	if err != nil {
		return nil, err
	}
	manifest, err := operator.Manifest(cmp.Or(p.Image.String(), operator.Placeholder))
	if err != nil {
		return nil, err
	}
	files := []image.File{chart, plain(OperatorManifest, manifest)}
	var imageArchs []string
	for _, platform := range p.Platforms {
		program, err := p.Compile(ctx, image.Program{Package: "cmd/keeldns", OS: platform.OS, Arch: platform.Arch})
		if err != nil {
			return nil, err
		}
		contents := append([]image.File{{Path: "keeldns", Mode: 0o755, Content: program}, chart}, shipped...)
		archive, err := pack(platform.Archive(), platform.Folder(), contents)
		if err != nil {
			return nil, err
		}
		if files = append(files, archive); platform.OS == "linux" {
			imageArchs = append(imageArchs, platform.Arch)
		}
	}
	index, err := image.Build(ctx, p.Compile, imageArchs...)
	if err != nil {
		return nil, err
	}
	var images bytes.Buffer
	if err := image.WriteArchive(&images, p.Image, index); err != nil {
		return nil, err
	}
	files = append(files, plain(Images, images.Bytes()))
	slices.SortFunc(files, func(a, b image.File) int { return strings.Compare(a.Path, b.Path) })
	return append(files, checksums(files)), nil
}

func plain(path string, content []byte) image.File {
	return image.File{Path: path, Mode: 0o644, Content: content}
}

// pack makes a compressed tar file whose contents are all in one folder.
func pack(file, folder string, contents []image.File) (image.File, error) {
	contents = slices.Clone(contents)
	for i := range contents {
		contents[i].Path = path.Join(folder, contents[i].Path)
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	if err := image.WriteTar(compressor, contents); err != nil {
		return image.File{}, err
	}
	err := compressor.Close()
	return plain(file, packed.Bytes()), err
}

// checksums are in the format of sha256sum.
func checksums(files []image.File) image.File {
	var text []byte
	for _, f := range files {
		text = fmt.Appendf(text, "%x  %s\n", sha256.Sum256(f.Content), f.Path)
	}
	return plain(Checksums, text)
}
