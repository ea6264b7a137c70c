//go:build !pod

package main

import "errors"

func runRender([]string) error { return errors.New("render is not built yet") }
