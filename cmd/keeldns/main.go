// Command keeldns is a DNS server for Kubernetes that takes CoreDNS's place.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/image/capability"
	"github.com/keeldns/keeldns/internal/terminal"
)

// exitStatus ends the program after a command has said what is wrong in its own way.
type exitStatus int

const errReported = exitStatus(1)

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// command takes the arguments after its name.
type command func(args []string) error

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) (status int) {
	name, chosen, args := choose(args)
	err := capability.Raise()
	if err == nil {
		err = chosen(args)
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	complaints := terminal.For(os.Stderr)
	for line := range strings.SplitSeq(err.Error(), "\n") {
		complaints.Linef("%s", line)
	}
	if _, misused := errors.AsType[usageError](err); misused {
		complaints.Linef("See %s --help.", name)
		return 2
	}
	return 1
}

// choose returns a command with its full name and its arguments.
func choose(args []string) (name string, chosen command, rest []string) {
	commands := map[string]command{"check": runCheck, "demo": runDemo, "hook": runHook, "lookup": runLookup, "node": runNode}
	maps.Copy(commands, workstationCommands())
	switch {
	case len(args) > 0 && args[0] == "help":
		return choose(slices.Concat(args[1:], []string{"-help"}))
	case len(args) > 0 && args[0] == "version":
		return choose(slices.Concat([]string{"-version"}, args[1:]))
	case len(args) > 0 && commands[args[0]] != nil:
		return "keeldns " + args[0], commands[args[0]], args[1:]
	case calledAsNode(args):
		return "keeldns node", runNode, args
	case len(args) > 0 && !strings.HasPrefix(args[0], "-"):
		return "keeldns", func([]string) error { return unknown(args[0], slices.Sorted(maps.Keys(commands))) }, nil
	}
	return "keeldns", serve, args
}

func unknown(word string, commands []string) error {
	if nearest := corefile.Nearest(word, commands); nearest != "" {
		return misusef("there is no command %q; did you mean %s?", word, nearest)
	}
	return misusef(noSuchCommand, word)
}
