package hook

import (
	"context"
	"net/url"
	"slices"
	"time"
)

// recount spares a large cluster's API server a list of all nodes at each look.
const recount = 10 * time.Second

type nodePage struct {
	Metadata struct{ Continue string }
	Items    []struct {
		Status struct{ Conditions []condition }
	}
}

func (p nodePage) down() (n int) {
	for _, node := range p.Items {
		if !slices.ContainsFunc(node.Status.Conditions, func(c condition) bool { return c.Type == "Ready" && c.Status == "True" }) {
			n++
		}
	}
	return n
}

// downCounter gives the number of nodes that are not ready. A failure to list them excuses none.
func (a API) downCounter(ctx context.Context) func() int {
	var (
		down int
		at   time.Time
	)
	return func() int {
		if time.Since(at) > recount {
			down, at = a.countDown(ctx), time.Now()
		}
		return down
	}
}

func (a API) countDown(ctx context.Context) (down int) {
	a.namespace = "" // Nodes have none.
	for next := ""; ; {
		// Nodes list their images, and a hook has little memory.
		page, err := get[nodePage](ctx, a, object{"api/v1", "nodes?limit=100&continue=" + url.QueryEscape(next)})
		if err != nil {
			return 0
		}
		if down, next = down+page.down(), page.Metadata.Continue; next == "" {
			return down
		}
	}
}
