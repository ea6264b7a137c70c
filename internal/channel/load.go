package channel

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/internal/textfile"
)

// maxFileSize is what a ConfigMap can hold.
const maxFileSize = 1 << 20

//go:embed builtin
var builtIn embed.FS

// BuiltIn returns the channels that keeldns comes with.
func BuiltIn() Channels {
	files, _ := fs.Sub(builtIn, "builtin")
	channels, err := read(files, "builtin")
	if err != nil {
		panic(err)
	}
	return channels
}

// Load reads a folder in which each file is a channel, in the kops operator's format. It passes over folders and
// hidden files, which that operator's packages and a mounted ConfigMap bring.
func Load(dir string) (Channels, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	return read(os.DirFS(dir), dir)
}

func read(files fs.FS, dir string) (Channels, error) {
	entries, err := fs.ReadDir(files, ".")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	channels := Channels{}
	for _, entry := range entries {
		file := entry.Name()
		if info, err := fs.Stat(files, file); strings.HasPrefix(file, ".") || err == nil && info.IsDir() {
			continue
		}
		name := strings.TrimSuffix(strings.TrimSuffix(file, ".yaml"), ".yml")
		if _, twice := channels[name]; twice {
			return nil, fmt.Errorf("%s has two files for channel %q", dir, name)
		}
		if channels[name], err = readFile(files, file); err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(dir, file), err)
		}
	}
	if len(channels) == 0 {
		return nil, fmt.Errorf("%s has no channel file", dir)
	}
	return channels, nil
}

func readFile(files fs.FS, name string) ([]Release, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textfile.Decode(file, "the file", maxFileSize)
	if err != nil {
		return nil, err
	}
	var channel struct {
		Manifests []Release `json:"manifests"`
	}
	if err := yaml.UnmarshalStrict([]byte(text), &channel); err != nil {
		return nil, err
	}
	if len(channel.Manifests) == 0 {
		return nil, errors.New("manifests lists no release")
	}
	for i := range channel.Manifests {
		if err := channel.Manifests[i].complete(); err != nil {
			return nil, fmt.Errorf("manifests[%d]: %w", i, err)
		}
	}
	return channel.Manifests, nil
}

func (r *Release) complete() (err error) {
	switch r.Engine {
	case "": // The kops operator's own files name no package.
		r.Engine = CoreDNS
	case Keeldns, CoreDNS:
	default:
		return fmt.Errorf("name %q is neither %s nor %s", r.Engine, Keeldns, CoreDNS)
	}
	if r.Engine == CoreDNS || r.Version != "" {
		r.Version, err = normalize(r.Version)
	}
	return err
}
