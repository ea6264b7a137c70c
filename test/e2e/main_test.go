//go:build e2e && linux

// Package e2e tests keeldns's image on a real cluster. docs/testing.md says how to run it.
package e2e

import (
	"testing"

	"github.com/keeldns/keeldns/test/e2e/box"
)

func TestMain(m *testing.M) {
	box.Init()
	m.Run()
}
