package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/keeldns/keeldns/internal/terminal"
)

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

// parseMixed reads a command line on which flags may stand before, between and after the other arguments.
func parseMixed(flags *flag.FlagSet, args []string) (others []string, err error) {
	for {
		if err := flags.Parse(args); err != nil {
			return nil, usageError(err)
		}
		rest := flags.Args()
		if read := len(args) - len(rest); len(rest) == 0 || read > 0 && args[read-1] == "--" {
			return append(others, rest...), nil
		}
		others, args = append(others, rest[0]), rest[1:]
	}
}

// jsonFlag adds -o, and says whether it asks for JSON.
func jsonFlag(flags *flag.FlagSet) (asJSON *bool) {
	asJSON = new(bool)
	flags.Func("o", "the output's `format`: text or json (default text)", func(format string) error {
		if *asJSON = format == "json"; !*asJSON && format != "text" {
			return errors.New("use text or json")
		}
		return nil
	})
	return asJSON
}

func printJSON[T any](value T) error { return terminal.JSON(os.Stdout, value) }
