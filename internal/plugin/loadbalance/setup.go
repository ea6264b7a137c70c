package loadbalance

import (
	"errors"
	"io/fs"
	"net/netip"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the loadbalance directive. Of several in a block, the last one's policy counts.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "loadbalance", Repeats: true, Parse: parse}
}

func parse(s *plugin.Setup) plugin.Builder {
	var (
		preferred []netip.Prefix
		file      *weightFile
	)
	for _, line := range s.Lines {
		if file != nil {
			line.Warnf("replaces the weights in %s, since the last line's policy counts", file.path).Hint("keep one of the two")
		}
		options := corefile.Options{"prefer": func(option *corefile.Args) {
			for option.More() {
				preferred = append(preferred, option.Network("each network"))
			}
		}}
		if file = nil; line.More() && line.OneOf("the policy", "round_robin", "weighted") == "weighted" {
			file = &weightFile{path: s.Path(line.Word("the weight file")), interval: 30 * time.Second}
			options["reload"] = func(option *corefile.Args) { file.interval = option.Duration("the interval", 0) }
		}
		if line.Options(options); file == nil || line.Failed() {
			continue
		}
		if err := file.open(s.Source); errors.Is(err, fs.ErrNotExist) && file.interval > 0 {
			line.Warnf("%v", err).Hint("all addresses weigh the same until the file appears")
		} else if err != nil {
			line.Errorf("%v", err)
		}
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		balancer := &stage{preferred: preferred, next: next}
		if file != nil {
			balancer.weights = file.follow(env)
		}
		return balancer, nil
	}
}
