//go:build pod

package main

import "fmt"

// addWorkstationCommands leaves them out of the image's program. Their Kubernetes client would cost memory on every node.
func addWorkstationCommands(commands map[string]command) {
	for _, name := range []string{"render", "install", "uninstall", "explain", "top", "doctor"} {
		commands[name] = func([]string) error {
			return fmt.Errorf("the image's keeldns has no %s command: run that with the keeldns of a release archive, or of go install", name)
		}
	}
}
