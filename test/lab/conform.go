//go:build linux

package main

import (
	"flag"
	"fmt"
	"path/filepath"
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
	through := flags.Bool("through-upstreams", false, "judge only explain, and let it ask the upstreams in every case")
	must.Do(flags.Parse(args))
	paths, err := casefile.Paths(flags.Args()...)
	if err != nil {
		return err
	}
	argv, w, failed := serverCommand(*server), startCaseWorld(), 0
	program, _, _ := strings.Cut(*server, " ")
	options := script.Options{Repeat: *repeat, ThroughUpstreams: *through && !record, Explain: strings.HasPrefix(filepath.Base(program), "keeldns")}
	var explained script.Explained
	for _, path := range paths {
		c := must.Get(casefile.Read(path))
		result := w.runCase(c, argv, options)
		explained.Agreed, explained.Stopped = explained.Agreed+result.Explained.Agreed, explained.Stopped+result.Explained.Stopped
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
	if options.Explain {
		fmt.Printf("explain agreed on %d queries, and followed %d up to an upstream\n", explained.Agreed, explained.Stopped)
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
