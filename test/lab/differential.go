//go:build linux

package main

import (
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/test/internal/script"
	"github.com/keeldns/keeldns/test/lab/internal/differential"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

// compare runs generated cases on CoreDNS and on the server, and reports the replies that differ without an excuse.
func compare(args []string) error {
	flags := flag.NewFlagSet("differential", flag.ExitOnError)
	server := flags.String("server", "keeldns", serverHelp)
	oracle := flags.String("oracle", "coredns", "CoreDNS's command")
	first := flags.Uint64("seed", 1, "seed of the first case; the others' follow")
	count := flags.Uint64("cases", 50, "cases to generate")
	keep := flags.String("keep", "", "a folder for the failed cases, with CoreDNS's answers, in the form that conform reads")
	must.Do(flags.Parse(args))
	serverArgv, oracleArgv := serverCommand(*server), serverCommand(*oracle)
	w, failed, queries, excused := startCaseWorld(), 0, 0, map[string]int{}
	for seed := *first; seed < *first+*count; seed++ {
		c := differential.Generate(seed)
		want := w.runCase(c, oracleArgv, script.Options{})
		if c.Steps = want.Steps; len(want.Problems) > 0 || !differential.Started(c) {
			must.Do(fmt.Errorf("seed %d does not run on CoreDNS:\n%s\n%s", seed, strings.Join(want.Problems, "\n"), want.Log))
		}
		got := w.runCase(c, serverArgv, script.Options{Repeat: 1})
		verdict := differential.Judge(c, got.Steps)
		queries += verdict.Queries
		for _, name := range verdict.Excused {
			excused[name]++
		}
		if failures := slices.Concat(got.Problems, verdict.Differences); len(failures) > 0 {
			failed++
			fmt.Printf("FAIL seed %d, in %d steps\n%s%s\n", seed, len(failures), must.Get(c.File("Corefile")), strings.Join(failures, "\n"))
			if *keep != "" {
				must.Write(filepath.Join(*keep, fmt.Sprintf("seed-%d.txt", seed)), string(c.Format()))
			}
		}
	}
	fmt.Printf("%d queries compared\n", queries)
	for _, name := range slices.Sorted(maps.Keys(excused)) {
		fmt.Printf("%d excused by %s\n", excused[name], name)
	}
	return summarize(int(*count), failed)
}
