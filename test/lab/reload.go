//go:build linux

package main

import (
	"fmt"
	"maps"
	"strings"
	"syscall"
	"time"

	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

const reloads = 3

// reload is what one reload cost.
type reload struct{ wait, cpu time.Duration }

// measureReloads prints how long each contender takes from SIGUSR1 to an answer of the new Corefile.
func measureReloads(contenders []contender) {
	rules, hosts, zone := rewriteSetup()["Corefile"]+stubBlocks(), hostsSetup(), zoneSetup()
	fmt.Printf("\n%-14s %-10s %10s %14s %8s\n", "workload", "server", "reload-ms", "cpu-ms", "peak-MiB")
	for _, row := range []struct {
		name  string
		files setup
		edit  func(version int) setup
	}{
		{"reload", corefile(kubeadmCorefile), nil}, {"reload-rules", corefile(rules), nil},
		{"reload-hosts", hosts, nil}, {"reload-zone", zone, nil},
		{"change-hosts", hosts, func(version int) setup {
			return setup{"big.hosts": fmt.Sprintln(numberedIP(version), "added.test") + hosts["big.hosts"]}
		}},
		{"change-zone", zone, func(version int) setup {
			return setup{"big.zone": strings.Replace(zone["big.zone"], " 1 7200 ", fmt.Sprint(" ", 1+version, " 7200 "), 1)}
		}},
	} {
		for _, c := range contenders {
			if c.ability == readsCorefile {
				c.printReloads(row.name, row.files, row.edit)
			}
		}
	}
}

// printReloads changes only the Corefile, unless edit gives more files for each version.
func (c contender) printReloads(name string, files setup, edit func(version int) setup) {
	first := maps.Clone(files)
	first["Corefile"] += versionBlock(0)
	server, _ := c.serve(first, serviceQuestion(benchServices-1), versionQuestion(0))
	defer server.Discard()
	time.Sleep(300 * time.Millisecond)
	var samples []reload
	for version := 1; version <= reloads; version++ {
		if c.write(corefile(files["Corefile"] + versionBlock(version))); edit != nil {
			c.write(edit(version))
		}
		began, before := time.Now(), server.CPU()
		must.Do(server.Signal(syscall.SIGUSR1))
		// The pauses grow, so that neither their length nor the queries' cost is much of the result.
		for ; !versionQuestion(version).Resolves(time.Second); time.Sleep(time.Since(began) / 20) {
			if time.Since(began) > time.Minute {
				must.Do(fmt.Errorf("%s does not reload: %s", c.name, server.LogTail()))
			}
		}
		wait := time.Since(began)
		time.Sleep(1200 * time.Millisecond) // For the end of the old configuration.
		samples = append(samples, reload{wait, server.CPU() - before})
	}
	fmt.Printf("%-14s %-10s %10.1f %14.1f %8.1f\n", name, c.name, medianOf(samples, func(r reload) float64 { return milliseconds(r.wait) }),
		medianOf(samples, func(r reload) float64 { return milliseconds(r.cpu) }), server.PeakMiB())
}

// versionBlock gives a name an address that tells which Corefile is being served.
func versionBlock(version int) string {
	return fmt.Sprintf("version.test:53 {\ntemplate IN A {\nanswer \"version.test. 0 IN A %s\"\n}\n}\n", numberedIP(version))
}

func versionQuestion(version int) load.Question {
	return load.Address("version.test.", numberedIP(version))
}
