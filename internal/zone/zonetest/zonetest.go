// Package zonetest helps to test what serves zone files.
package zonetest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Text returns a zone file with an SOA record and the given lines.
func Text(serial int, lines string) string {
	return fmt.Sprintf("$TTL 5\n@ SOA ns.example. ops.example. %d 1 1 1 5\n%s", serial, lines)
}

// Write replaces a file at once, so that nobody reads half of it.
func Write(t testing.TB, path, text string) {
	t.Helper()
	draft := filepath.Join(filepath.Dir(path), "draft")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(draft, []byte(text), 0o600), os.Rename(draft, path)); err != nil {
		t.Fatal(err)
	}
}
