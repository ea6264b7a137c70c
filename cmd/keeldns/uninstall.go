//go:build !pod

package main

import "errors"

func runUninstall([]string) error { return errors.New("uninstall is not built yet") }
