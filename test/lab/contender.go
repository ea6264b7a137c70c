//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/internal/wait"
	"github.com/keeldns/keeldns/test/lab/internal/load"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

// ability is how much of a cluster DNS server's job a contender can do. Each includes those before it.
type ability int

const (
	echoes ability = iota
	caches
	readsCorefile
)

// contender is a server named on the command line: NAME=COMMAND for one that reads a Corefile, or a peer.
type contender struct {
	name    string
	ability ability
	wrapper []string // What its command line starts with, such as the choice of a core.
	argv    []string
	config  string   // A peer's own.
	stdout  *os.File // Nil for the log.
}

func parseContenders(args []string) (contenders []contender, _ error) {
	if len(args) == 0 {
		return nil, errors.New("no servers named")
	}
	self := must.Get(os.Executable())
	peers := map[string]contender{
		"echo":        {ability: echoes, argv: []string{self, "echo"}},
		"kernel-echo": {ability: echoes, argv: []string{self, "kernel-echo"}},
		"unbound":     {ability: caches, argv: strings.Fields("unbound -d -c peer.conf"), config: unboundConfig},
		"dnsdist":     {ability: caches, argv: strings.Fields("dnsdist --supervised --disable-syslog -C peer.conf"), config: dnsdistConfig},
		"dnsmasq":     {ability: caches, argv: strings.Fields("dnsmasq -d -C peer.conf"), config: dnsmasqConfig},
	}
	for _, arg := range args {
		name, command, named := strings.Cut(arg, "=")
		c, known := peers[name]
		switch {
		case named:
			c = contender{ability: readsCorefile, argv: serverCommand(command)}
		case known:
			c.argv[0] = must.Get(exec.LookPath(c.argv[0]))
		default:
			return nil, fmt.Errorf("%s is neither NAME=COMMAND nor a known peer", arg)
		}
		c.name, c.wrapper = name, sandbox.OnServerCore()
		contenders = append(contenders, c)
	}
	return contenders, nil
}

// soleContender is for the commands that judge one server and time nothing, and so leave it every core.
func soleContender(args []string) (contender, error) {
	contenders, err := parseContenders(args)
	if err != nil {
		return contender{}, err
	}
	if len(contenders) != 1 || contenders[0].ability != readsCorefile {
		return contender{}, errors.New("name one server, as NAME=COMMAND")
	}
	contenders[0].wrapper = nil
	return contenders[0], nil
}

// serverCommand turns a user's command into one that runs in any folder, on its Corefile, with a pod's capabilities.
func serverCommand(command string) []string {
	argv := strings.Fields(command)
	if len(argv) == 0 {
		must.Do(errors.New("the server's command is empty"))
	}
	argv[0] = must.Get(filepath.Abs(must.Get(exec.LookPath(argv[0]))))
	return append(sandbox.Confined(argv), "-conf", "Corefile")
}

// dir is the contender's working folder, which outlives its processes.
func (c contender) dir() string { return sandbox.Scratch + "/server-" + c.name }

func (c contender) write(files setup) {
	for name, text := range files {
		must.Write(filepath.Join(c.dir(), name), text)
	}
}

// launch starts the contender on the files that its folder holds.
func (c contender) launch() *process.Process {
	c.write(setup{"peer.conf": c.config})
	cmd := sandbox.Command(c.dir(), slices.Concat(c.wrapper, c.argv)...)
	if c.stdout != nil {
		cmd.Stdout = c.stdout
	}
	return sandbox.Start(cmd)
}

// serve launches the contender and waits for right answers to the probes. It also gives how long that took.
func (c contender) serve(files setup, probes ...load.Question) (*process.Process, time.Duration) {
	c.write(files)
	began, server := time.Now(), c.launch()
	if c.ability == echoes {
		time.Sleep(200 * time.Millisecond)
		return server, 0
	}
	for _, probe := range probes {
		if !wait.Until(2*time.Minute, func() bool { return !server.Alive() || resolves(probe) }) || !server.Alive() {
			must.Do(fmt.Errorf("%s does not answer (%s): %s", c.name, server.Status(), server.LogTail()))
		}
	}
	return server, time.Since(began)
}

// resolves is one quick try, for callers that poll.
func resolves(q load.Question) bool { return q.Resolves(20 * time.Millisecond) }

// selection is the value of an -only flag.
type selection struct{ known, chosen []string }

func (s *selection) String() string { return strings.Join(s.chosen, ",") }

func (s *selection) Set(list string) error {
	s.chosen = strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	for _, name := range s.chosen {
		if !slices.Contains(s.known, name) {
			return fmt.Errorf("there is no %s", name)
		}
	}
	return nil
}

func (s *selection) has(name string) bool {
	return len(s.chosen) == 0 || slices.Contains(s.chosen, name)
}
