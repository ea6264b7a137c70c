package check

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"

	"github.com/keeldns/keeldns/internal/corefile"
)

// kubeletFiles stand in for what the kubelet gives every pod.
var kubeletFiles = map[string]string{
	"/etc/resolv.conf": "nameserver 192.0.2.1\nsearch node.invalid\n",
	"/etc/hosts":       "127.0.0.1 localhost\n",
}

// pod is the corefile.Source that stands in for the pod. It notes what was asked of it.
type pod struct {
	beside volume
	mounts []Mount
	env    map[string]string
	// importing is set until the Corefile's own text has been read.
	importing bool

	found map[string]*text
	// missed are the paths that were not there, and relative those that a directive found only by the file's name.
	missed, relative map[string]bool
	unchecked        []string
}

func newPod(s subject, options Options) *pod {
	env := map[string]string{}
	maps.Copy(env, s.env)
	maps.Copy(env, options.Env)
	return &pod{
		beside: s.beside, mounts: options.Mounts, env: env, importing: true,
		found: map[string]*text{s.name: s.corefile}, missed: map[string]bool{}, relative: map[string]bool{},
	}
}

// mountOf returns the innermost Mount that holds a path, or the zero Mount.
func (p *pod) mountOf(path string) (innermost Mount) {
	for _, m := range p.mounts {
		// A relative name is beside the Corefile, which a Mount of a folder further out does not replace.
		applies := filepath.IsAbs(path) || under(configFolder, m.Path)
		if applies && under(m.Path, inPod(path)) && len(m.Path) >= len(innermost.Path) {
			innermost = m
		}
	}
	return innermost
}

func (p *pod) trusts(path string) bool {
	m := p.mountOf(path)
	return m.Path != "" && m.Local == ""
}

func (p *pod) volumeOf(path string) volume {
	if m := p.mountOf(path); m.Local != "" {
		return mounted{m.Path, m.Local}
	}
	if content, ok := kubeletFiles[filepath.Clean(path)]; ok {
		return keys{own: map[string]*text{filepath.Base(path): {file: path, content: content}}}
	}
	return p.beside
}

// notGiven is fs.ErrNotExist, in words that do not claim to know the pod.
type notGiven struct{}

func (notGiven) Error() string { return "no such file among those that check was given" }

func (notGiven) Is(target error) bool { return target == fs.ErrNotExist }

// Read implements corefile.Source.
func (p *pod) Read(path string, limit int) (string, error) {
	v := p.volumeOf(path)
	t, err := v.read(path, limit)
	if errors.Is(err, fs.ErrNotExist) {
		p.miss(path)
		return "", &fs.PathError{Op: "open", Path: path, Err: notGiven{}}
	} else if err != nil {
		return "", err
	}
	if _, byName := v.(keys); byName && !p.importing && !filepath.IsAbs(path) {
		p.relative[path] = true
	}
	p.found[path] = t
	return t.content, nil
}

// Glob implements corefile.Source.
func (p *pod) Glob(pattern string) ([]string, error) {
	paths, err := p.volumeOf(pattern).glob(pattern, p.importing)
	switch parent := filepath.Dir(pattern); {
	case len(paths) > 0 || err != nil:
	case p.importing:
		p.unchecked = append(p.unchecked, pattern)
	case p.found[parent] == nil:
		p.miss(parent)
	}
	return paths, err
}

func (p *pod) miss(path string) {
	if len(p.missed) < 10*corefile.MaxProblems { // Each problem is searched for each of these.
		p.missed[path] = true
	}
}

// Getenv implements corefile.Source.
func (p *pod) Getenv(name string) string { return p.env[name] }
