// Package must stops the lab on a failure of the lab itself, as opposed to one of the server under test.
// Nothing needs undoing first: the sandbox and all in it end with the process.
package must

import (
	"fmt"
	"os"
	"path/filepath"
)

// Do exits with status 2 if err is not nil.
func Do(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(2)
	}
}

// Get is Do for a call that also gives a value.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}

// Write writes a file, and makes the folders above it.
func Write(path, text string) {
	Do(os.MkdirAll(filepath.Dir(path), 0o755))
	Do(os.WriteFile(path, []byte(text), 0o644))
}
