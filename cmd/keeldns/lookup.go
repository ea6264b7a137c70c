package main

import "errors"

func runLookup([]string) error { return errors.New("lookup is not built yet") }
