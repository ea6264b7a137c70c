//go:build !pod

package main

const noSuchCommand = "there is no command %q"

// workstationCommands work on a cluster from outside.
func workstationCommands() map[string]command {
	return map[string]command{
		"render": runRender, "install": runInstall, "uninstall": runUninstall,
		"explain": runExplain, "top": runTop, "doctor": runDoctor,
	}
}
