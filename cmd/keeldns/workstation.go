//go:build !pod

package main

import "maps"

// addWorkstationCommands adds those that work on a cluster from outside.
func addWorkstationCommands(commands map[string]command) {
	maps.Copy(commands, map[string]command{
		"render": runRender, "install": runInstall, "uninstall": runUninstall,
		"explain": runExplain, "top": runTop, "doctor": runDoctor,
	})
}
