//go:build linux

package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

// nodeCacheCorefile has the shape of NodeLocal DNSCache's, with the placeholders filled in.
//
//go:embed configs/node-cache.Corefile
var nodeCacheCorefile string

const centralCorefile = `.:5353 {
    bind 127.0.0.1
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        ttl 30
    }
}`

// benchNode times the node agent, with its rules, beside servers that read the same Corefile, and then floods each.
func benchNode(args []string) error {
	flags := flag.NewFlagSet("node", flag.ExitOnError)
	server := flags.String("server", "", "the keeldns `program`")
	rounds := flags.Uint("rounds", 3, "rounds, in each of which every server has a turn")
	duration := flags.Duration("time", 2*time.Second, "length of a turn, and of each kind of flood")
	must.Do(flags.Parse(args))
	if *server == "" {
		return errors.New("name the keeldns program with -server")
	}
	others, err := parseContenders(flags.Args())
	if err != nil && flags.NArg() > 0 {
		return err
	}
	*server = must.Get(filepath.Abs(must.Get(exec.LookPath(*server))))
	contenders := append([]contender{{name: "agent", ability: readsCorefile, wrapper: sandbox.OnServerCore(), argv: []string{
		*server, "node", "-localip", sandbox.NodeIP, "-setupinterface=false", "-basecorefile", "Corefile",
	}}}, others...)
	startWorld().cluster.Populate(benchServices, plainService)
	sandbox.LeaveServerCore()
	central := contender{name: "central", argv: serverCommand(*server)}
	central.write(corefile(centralCorefile))
	defer central.launch().Discard()
	time.Sleep(time.Second) // A cache would hold on to the failures of a central replica that has yet to sync.

	files, mix := corefile(nodeCacheCorefile), podQuestions()
	hot, pod := cycling("hot", files, serviceQuestion, benchServices), cycling("pod", files, load.Cycle(mix...), len(mix))
	printHeading()
	for _, w := range []workload{hot, pod} {
		turns := make([][]turn, len(contenders))
		for range *rounds {
			for i, c := range contenders {
				turns[i] = append(turns[i], w.measure(c, *duration))
				removeRules(*server)
			}
		}
		printRows(w.name, contenders, turns)
	}
	fmt.Println("\nworkload  server           sent   answered before-MiB   peak-MiB  after-MiB   anon-MiB  idle-cpu-us/s")
	for _, c := range contenders {
		flood(pod, c, *duration)
		removeRules(*server)
	}
	return nil
}

// removeRules clears the way for the next server, since an agent that is killed leaves its rules.
func removeRules(server string) {
	must.Do(exec.Command(server, "node", "-cleanup", "-setupinterface=false").Run())
}

// flood asks for names that never repeat, faster than they can be answered: cluster names, outside names, and outside
// names whose replies are slow.
func flood(w workload, c contender, duration time.Duration) {
	server, _, _ := w.warm(c)
	defer server.Discard()
	before, total := server.ResidentMiB(), load.Outcome{}
	for _, next := range []load.Stream{freshQuestions(), uniqueQuestions("host"), uniqueQuestions("slow-500")} {
		total = total.Plus(load.Load{Next: next, Duration: duration, Window: 4000}.UDP())
	}
	time.Sleep(3 * time.Second)
	after, anonymous, busy := server.ResidentMiB(), server.AnonymousMiB(), server.CPU()
	time.Sleep(idleTime)
	fmt.Printf("%-9s %-10s %10d %10d %10.1f %10.1f %10.1f %10.1f %14.0f\n", "flood", c.name, total.Sent, total.Right,
		before, server.PeakMiB(), after, anonymous, (server.CPU()-busy).Seconds()*1e6/idleTime.Seconds())
}
