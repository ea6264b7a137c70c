//go:build !pod

package main

import "errors"

func runInstall([]string) error { return errors.New("install is not built yet") }
