//go:build e2e && linux

package e2e

import (
	"testing"

	"github.com/keeldns/keeldns/test/e2e/cluster"
)

func TestKubeadmManifest(t *testing.T) {
	s := startShop(t, cluster.Options{})
	t.Run("names", s.testNames)
}
