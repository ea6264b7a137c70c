// Package pprof serves the Go runtime's profiles over HTTP.
package pprof

import (
	"context"
	"net/http"
	"net/http/pprof"
	"runtime"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

const (
	prefix = "/debug/pprof"
	// heapRate is the runtime's default, which the program turns off until a Corefile has this directive.
	heapRate = 512 << 10
)

// Directive returns the pprof directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "pprof", Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	address, blockRate := s.Line().ListenAddress("localhost:6053"), 0
	s.Line().Options(corefile.Options{"block": func(option *corefile.Args) {
		if blockRate = 1; option.More() {
			blockRate = option.Int("the rate", 0, corefile.NoMax)
		}
	}})
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		if runtime.MemProfileRate == 0 {
			runtime.MemProfileRate = heapRate
		}
		serve := func(path string, handler http.HandlerFunc) {
			env.Endpoints = append(env.Endpoints, plugin.Endpoint{Address: address, Pattern: prefix + path, Handler: handler})
		}
		serve("", http.RedirectHandler(prefix+"/", http.StatusFound).ServeHTTP)
		serve("/", pprof.Index)
		serve("/cmdline", pprof.Cmdline)
		serve("/profile", pprof.Profile)
		serve("/symbol", pprof.Symbol)
		serve("/trace", pprof.Trace)
		if blockRate == 0 {
			return next, nil
		}
		return next, profileBlocking(env, blockRate)
	}
}

// blockProfile stands for the runtime's one block profile.
type blockProfile struct{}

// profileBlocking turns the block profile on for as long as some Corefile asks for it.
func profileBlocking(env *plugin.Env, rate int) error {
	env.WhenServing(func(context.Context) { runtime.SetBlockProfileRate(rate) })
	_, err := plugin.Share(env, blockProfile{}, func() (blockProfile, func(context.Context), error) {
		return blockProfile{}, func(ctx context.Context) {
			<-ctx.Done()
			runtime.SetBlockProfileRate(0)
		}, nil
	})
	return err
}
