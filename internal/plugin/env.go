package plugin

import (
	"context"
	"crypto/tls"
	"net/http"
	"sync"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// Host is what lasts as long as the process does.
type Host struct {
	Log     logging.Logger
	Metrics *metrics.Registry
	Budget  budget.Budget
	// Objects is the path given with -objects, and StateDir the one given with -state-dir.
	Objects, StateDir string
	// Offline says that no query will leave the process, so that upstreams' host names need not be looked up.
	Offline bool
	// Stopping is closed when the process has been told to end. It may go on serving for a while.
	Stopping <-chan struct{}

	shared sharing
}

// Generation is the life of one version of the Corefile.
type Generation struct {
	// Context ends once the Corefile has been replaced and its last query is answered, or the process ends.
	Context context.Context
	// Endpoints are the HTTP handlers that its directives asked for.
	Endpoints []Endpoint
	// Warmups must be closed before this Generation replaces one that is serving.
	Warmups []<-chan struct{}
	// Stages are those of all server blocks that have been built so far.
	Stages []Stage

	cancel  context.CancelFunc
	serving chan struct{}
	tasks   sync.WaitGroup
}

// Endpoint is an HTTP handler at an address. Listeners are shared by address, and stay open across reloads.
type Endpoint struct {
	Address string
	// Pattern is as for http.ServeMux. Where several directives ask for the same one, the first is served.
	Pattern string
	Handler http.Handler
	TLS     *tls.Config
}

// Stage is a built directive.
type Stage struct {
	Name    string
	Handler pipeline.Handler
}

// NewGeneration returns a Generation that is not serving yet.
func NewGeneration() *Generation {
	g := &Generation{serving: make(chan struct{})}
	g.Context, g.cancel = context.WithCancel(context.Background())
	return g
}

// Go runs background work, which must return when ctx ends.
func (g *Generation) Go(work func(ctx context.Context)) { g.tasks.Go(func() { work(g.Context) }) }

// WhenServing is like Go, but starts once the Generation gets queries. It never starts if it does not come to that.
func (g *Generation) WhenServing(work func(ctx context.Context)) {
	g.Go(func(ctx context.Context) {
		select {
		case <-g.serving:
			work(ctx)
		case <-ctx.Done():
		}
	})
}

// OnEnd calls release when the Generation ends.
func (g *Generation) OnEnd(release func()) {
	g.tasks.Add(1)
	context.AfterFunc(g.Context, func() { // No goroutine waits meanwhile, of which each server block would have several.
		defer g.tasks.Done()
		release()
	})
}

// MarkServing starts the work given to WhenServing.
func (g *Generation) MarkServing() { close(g.serving) }

// End stops all background work and waits for it.
func (g *Generation) End() {
	g.cancel()
	g.tasks.Wait()
}

// Env is what a Builder works with.
type Env struct {
	*Host
	*Generation
	// Log names the directive in each line.
	Log logging.Logger
	// Settings are the server block's.
	Settings *Settings
	// Later are the block's stages that come after this one, in the order of the pipeline.
	Later []Stage
}

// Find returns the later stages of the block that are a T, in the order of the pipeline.
func Find[T any](env *Env) (found []T) {
	for _, stage := range env.Later {
		if t, ok := stage.Handler.(T); ok {
			found = append(found, t)
		}
	}
	return found
}
