//go:build !pod

package main

import "errors"

func runExplain([]string) error { return errors.New("explain is not built yet") }
