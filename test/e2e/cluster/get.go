//go:build linux

package cluster

// Get reads a path of the API server as the administrator. It is far cheaper than kubectl for a test that polls.
func (c *Cluster) Get(path string) ([]byte, error) { return c.get(path) }
