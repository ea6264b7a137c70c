package main

import (
	"fmt"
	"os"
)

// pidFile is the path of the file with the process ID, or empty for none.
type pidFile string

func (f pidFile) write() error {
	if f == "" {
		return nil
	}
	return os.WriteFile(string(f), fmt.Appendln(nil, os.Getpid()), 0o644)
}

func (f pidFile) remove() { _ = os.Remove(string(f)) } // There may be none.

func (f pidFile) check() error {
	if _, err := os.Stat(string(f)); err != nil {
		return fmt.Errorf("not ready: %w", err)
	}
	return nil
}
