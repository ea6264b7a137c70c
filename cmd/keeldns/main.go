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

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) (status int) {
	commands := map[string]func(args []string) error{"check": runCheck, "demo": runDemo, "node": runNode}
	command := serve
	if len(args) > 0 && commands[args[0]] != nil {
		command, args = commands[args[0]], args[1:]
	} else if calledAsNode(args) {
		command = runNode
	}
	err := capability.Raise()
	if err == nil {
		err = command(args)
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

var errUsage = errors.New("wrong usage")

// newFlags returns a flag set whose help starts with the given text.
func newFlags(usage string) *flag.FlagSet {
	flags := flag.NewFlagSet("keeldns", flag.ContinueOnError)
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(), "%s\n\nFlags:\n", usage)
		flags.PrintDefaults()
	}
	return flags
}

// parseFlags reads a command line that has nothing but flags.
func parseFlags(flags *flag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil {
		return usageError(err)
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see keeldns -help", flags.Arg(0))
	}
	return nil
}

// usageError stands for an error from a flag set, which has printed it already.
func usageError(err error) error {
	if errors.Is(err, flag.ErrHelp) {
		return err
	}
	return errUsage
}
