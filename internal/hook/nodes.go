package hook

import (
	"context"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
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

// downCounter gives the number of nodes with some labels that are not ready. A failure to list them excuses none.
func (a API) downCounter(ctx context.Context) func(among labels.Set) int {
	var (
		down int
		at   time.Time
	)
	return func(among labels.Set) int {
		if time.Since(at) > recount {
			down, at = a.countDown(ctx, among), time.Now()
		}
		return down
	}
}

func (a API) countDown(ctx context.Context, among labels.Set) (down int) {
	a.namespace = "" // Nodes have none.
	for next := ""; ; {
		// Nodes list their images, and a hook has little memory.
		query := url.Values{"limit": {"100"}, "labelSelector": {among.String()}, "continue": {next}}
		page, err := get[nodePage](ctx, a, object{"api/v1", "nodes?" + query.Encode()})
		if err != nil {
			return 0
		}
		if down, next = down+page.down(), page.Metadata.Continue; next == "" {
			return down
		}
	}
}
