package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/keeldns/keeldns/internal/terminal"
)

// usageError is a wrong command line, which ends the program with status 2.
type usageError struct{ error }

func misusef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// newFlags returns a flag set whose help starts with the given text.
func newFlags(usage string) *flag.FlagSet {
	flags := flag.NewFlagSet("keeldns", flag.ContinueOnError)
	flags.SetOutput(io.Discard) // It would bury each error under the whole help.
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(), "%s\n\nFlags:\n", usage)
		flags.PrintDefaults()
	}
	return flags
}

// parse reads up to the first argument that is no flag. It gives flag.ErrHelp once it has printed the help.
func parse(flags *flag.FlagSet, args []string) error {
	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		flags.SetOutput(os.Stdout)
		flags.Usage()
	} else if err != nil {
		return usageError{err}
	}
	return err
}

// parseFlags reads a command line that has nothing but flags.
func parseFlags(flags *flag.FlagSet, args []string) error {
	if err := parse(flags, args); err != nil || flags.NArg() == 0 {
		return err
	}
	return misusef("unexpected argument %q", flags.Arg(0))
}

// parseMixed reads a command line on which flags may stand before, between and after the other arguments.
func parseMixed(flags *flag.FlagSet, args []string) (others []string, err error) {
	for {
		if err := parse(flags, args); err != nil {
			return nil, err
		}
		rest := flags.Args()
		if read := len(args) - len(rest); len(rest) == 0 || read > 0 && args[read-1] == "--" {
			return append(others, rest...), nil
		}
		others, args = append(others, rest[0]), rest[1:]
	}
}

func portFlag(port *uint16) func(string) error {
	return func(text string) error {
		n, err := strconv.ParseUint(text, 10, 16)
		if *port = uint16(n); err != nil {
			return errors.New("a port is a number up to 65535")
		}
		return nil
	}
}

func listFlag(list *[]string) func(string) error {
	return func(text string) error { *list = append(*list, text); return nil }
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
