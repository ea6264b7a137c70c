//go:build linux

package main

import (
	"flag"
	"fmt"
	"strings"

	"github.com/keeldns/keeldns/test/internal/casefile"
	"github.com/keeldns/keeldns/test/internal/script"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

const serverHelp = "the server's command; -conf Corefile is appended"

func conform(args []string, record bool) error {
	flags := flag.NewFlagSet("conform", flag.ExitOnError)
	server := flags.String("server", "keeldns", serverHelp)
	verbose := flags.Bool("v", false, "print the server's log after a failed case")
	repeat := flags.Int("repeat", 0, "ask each query so many more times, and expect the same, to reach the caches")
	must.Do(flags.Parse(args))
	paths, err := casefile.Paths(flags.Args()...)
	if err != nil {
		return err
	}
	argv, w, failed := serverCommand(*server), startCaseWorld(), 0
	for _, path := range paths {
		c := must.Get(casefile.Read(path))
		result := w.runCase(c, argv, script.Options{Repeat: *repeat})
		if record && !c.Differs() {
			if result.Mismatches = nil; len(result.Steps) == len(c.Steps) {
				c.Steps = result.Steps
				must.Write(path, string(c.Format()))
			}
		}
		if failures := result.Failures(); len(failures) > 0 {
			failed++
			fmt.Printf("FAIL %s\n%s\n", path, strings.Join(failures, "\n"))
			if *verbose {
				fmt.Println(result.Log)
			}
		}
	}
	return summarize(len(paths), failed)
}

func summarize(total, failed int) error {
	fmt.Printf("%d passed, %d failed\n", total-failed, failed)
	if failed > 0 {
		return errReported
	}
	return nil
}
