//go:build !pod

package main

import "errors"

func runDoctor([]string) error { return errors.New("doctor is not built yet") }
