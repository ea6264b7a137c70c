package autopath

import (
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

const fileInterval = time.Second

// filePath is the search path in a resolv.conf file, which holds for all clients.
type filePath struct{ domains *plugin.Live[[]string] }

func (f filePath) SearchPath(q *pipeline.Query) []string { return f.domains.Load(q) }

func readFile(line *corefile.Args, source corefile.Source, path string) func(*plugin.Env) (plugin.SearchPathSource, error) {
	file, err := plugin.ReadLive(path, func() ([]string, error) { return plugin.SearchDomains(source, path) })
	if err != nil {
		line.Errorf("%v", err)
	} else if len(file.First) == 0 {
		line.Warnf("has no effect, since %s has no search line", path)
	}
	return func(env *plugin.Env) (plugin.SearchPathSource, error) {
		return filePath{file.Follow(env, fileInterval, func(err error) {
			if err != nil {
				env.Log.Errorf("Keeping the old search path: %v", err)
			}
		})}, nil
	}
}
