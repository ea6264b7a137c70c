package node

import "github.com/keeldns/keeldns/internal/budget"

// Budget is what an agent may use. One runs on every node, and serves only that node's pods, so without a memory limit
// it takes far less than a central replica would. A limit is the way to give it more.
func Budget(detected budget.Budget) budget.Budget {
	if detected.Limit > 0 {
		return detected
	}
	const mib = 1 << 20
	return budget.Budget{Replies: 3 * mib / 2, Caches: 3 * mib / 2, Pending: 512, Connections: 256, Backlog: 1 * mib}
}
