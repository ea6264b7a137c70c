package check

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/textfile"
)

// configFolder is where kubeadm, the Helm chart and nearly all others mount the Corefile.
const configFolder = "/etc/coredns"

// volume is a set of files that the pod has. Paths are as the Corefile has them.
type volume interface {
	read(path string, limit int) (*text, error)
	// glob is told whether the files are to be imported.
	glob(pattern string, importing bool) ([]string, error)
}

// under reports whether path is folder or lies below it.
func under(folder, path string) bool {
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}

// inPod returns the absolute form of a path, taking a relative one to be beside the Corefile.
func inPod(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(configFolder, path)
}

// mounted is a file or folder of this machine that the pod has at another path.
type mounted struct{ at, local string }

func (m mounted) relative(path string) string {
	rest, _ := filepath.Rel(m.at, inPod(path))
	return rest
}

func (m mounted) read(path string, limit int) (*text, error) {
	local := filepath.Join(m.local, m.relative(path))
	content, err := textfile.Read(local, limit)
	return &text{file: local, content: content}, err
}

func (m mounted) glob(pattern string, _ bool) ([]string, error) {
	paths, err := filepath.Glob(filepath.Join(corefile.Literal(m.local), m.relative(pattern)))
	for i, local := range paths {
		rest, _ := filepath.Rel(m.local, local)
		if paths[i] = filepath.Join(m.at, rest); !filepath.IsAbs(pattern) {
			paths[i], _ = filepath.Rel(configFolder, paths[i])
		}
	}
	return paths, err
}

// folder holds a Corefile. The pod has it both as configFolder and at its own path.
type folder string

func (f folder) find(path string) volume {
	if under(configFolder, path) || !filepath.IsAbs(path) {
		return mounted{configFolder, string(f)}
	}
	if own, err := filepath.Abs(string(f)); err == nil && under(own, path) {
		return mounted{own, string(f)}
	}
	return keys{}
}

func (f folder) read(path string, limit int) (*text, error) { return f.find(path).read(path, limit) }

func (f folder) glob(pattern string, importing bool) ([]string, error) {
	return f.find(pattern).glob(pattern, importing)
}

// keys are the files in ConfigMaps. Where the pod has them is unknown, so they are found by their names alone.
type keys struct {
	// own are in the Corefile's ConfigMap, and custom in one that adds to it.
	own, custom map[string]*text
}

func (k keys) find(name string) *text {
	if t := k.own[name]; t != nil {
		return t
	}
	return k.custom[name]
}

func (k keys) read(path string, _ int) (*text, error) {
	if t := k.find(filepath.Base(path)); t != nil {
		return t, nil
	}
	return nil, fs.ErrNotExist
}

func (k keys) glob(pattern string, importing bool) (paths []string, err error) {
	parent, name := filepath.Dir(pattern), filepath.Base(pattern)
	if _, err := filepath.Match(pattern, ""); err != nil || k.find(filepath.Base(parent)) != nil {
		return nil, err
	}
	var names []string
	beside := inPod(parent) == configFolder
	if !beside {
		names = slices.AppendSeq(names, maps.Keys(k.custom))
	}
	// To import all of another folder is not to import the Corefile and its zones.
	if beside || !importing || name != "*" {
		names = slices.AppendSeq(names, maps.Keys(k.own))
	}
	for _, key := range names {
		if matches, _ := filepath.Match(name, key); matches {
			paths = append(paths, filepath.Join(parent, key))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}
