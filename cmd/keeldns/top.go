//go:build !pod

package main

import "errors"

func runTop([]string) error { return errors.New("top is not built yet") }
