//go:build pod

package main

const noSuchCommand = "the image's keeldns has no %q command; those that work on a cluster come with a release archive, or go install"

// workstationCommands are left out of the image's program. Their Kubernetes client would cost memory on every node.
func workstationCommands() map[string]command { return nil }
