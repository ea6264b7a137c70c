package kubernetes

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/cluster/apiserver"
	"github.com/keeldns/keeldns/internal/cluster/manifest"
	"github.com/keeldns/keeldns/internal/cluster/snapshot"
	"github.com/keeldns/keeldns/internal/plugin"
)

// connection is what the Corefile says about the API server.
type connection struct {
	kubeconfig, context     string
	endpoint, cert, key, ca string
	limits                  apiserver.Limits
}

func (c connection) resolve() (config apiserver.Config, err error) {
	switch {
	case c.kubeconfig != "":
		config, err = apiserver.FromKubeconfig(c.kubeconfig, c.context)
	case c.endpoint == "":
		config, err = apiserver.InCluster(os.Getenv, apiserver.ServiceAccount)
	default:
		config.Server, config.Cert.File, config.Key.File = c.endpoint, c.cert, c.key
		if c.ca != "" {
			var ca []byte
			ca, err = os.ReadFile(c.ca)
			config.CA = string(ca)
		}
	}
	config.Limits = c.limits
	return config, err
}

// storeKey is what two directives must agree on to share a Store. With -objects its Config is empty.
type storeKey struct {
	config apiserver.Config
	scope  cluster.Scope
}

// openStore returns a Store that is kept current for as long as some Corefile needs it.
func openStore(env *plugin.Env, c connection, scope cluster.Scope) (*cluster.Store, error) {
	if env.Objects != "" {
		return plugin.Share(env, storeKey{scope: scope}, func() (*cluster.Store, func(context.Context), error) {
			store := cluster.NewStore(scope)
			follower, err := manifest.Open(env.Objects, store, env.Log)
			if err != nil {
				return nil, nil, fmt.Errorf("-objects: %w", err)
			}
			return store, follower.Run, nil
		})
	}
	config, err := c.resolve()
	if err != nil {
		return nil, err
	}
	return plugin.Share(env, storeKey{config, scope}, func() (*cluster.Store, func(context.Context), error) {
		store := cluster.NewStore(scope)
		source, err := apiserver.New(config, store, env.Log, env.Metrics)
		if err != nil {
			return nil, nil, err
		}
		var keeper *snapshot.Keeper
		if env.StateDir != "" {
			keeper = snapshot.NewKeeper(env.StateDir, c.kubeconfig+"\n"+c.context+"\n"+c.endpoint, config.Identity(), store, env.Log)
			keeper.Restore()
		}
		untrack := trackAge(env.Metrics, store)
		return store, func(ctx context.Context) {
			defer untrack()
			var keeping sync.WaitGroup
			if keeper != nil {
				keeping.Go(func() { keeper.Run(ctx) })
			}
			source.Run(ctx)
			keeping.Wait()
		}, nil
	})
}
