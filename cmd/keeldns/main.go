// Command keeldns is a DNS server for Kubernetes that takes CoreDNS's place.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/keeldns/keeldns/internal/image/capability"
	"github.com/keeldns/keeldns/internal/logging"
)

// errReported ends the program with status 1 after a command has said what is wrong in its own way.
var errReported = errors.New("already reported")

// exitStatus is errReported with a status of the command's choice.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// command takes the arguments after its name.
type command func(args []string) error

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) (status int) {
	commands := map[string]command{"check": runCheck, "demo": runDemo, "hook": runHook, "lookup": runLookup, "node": runNode}
	addWorkstationCommands(commands)
	chosen := serve
	if len(args) > 0 && commands[args[0]] != nil {
		chosen, args = commands[args[0]], args[1:]
	} else if calledAsNode(args) {
		chosen = runNode
	}
	err := capability.Raise()
	if err == nil {
		err = chosen(args)
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil || errors.Is(err, flag.ErrHelp):
		return 0
	case errors.Is(err, errUsage):
		return 2
	case !errors.Is(err, errReported):
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintf(os.Stderr, "%s\n", logging.Printable([]byte(line)))
		}
	}
	return 1
}
