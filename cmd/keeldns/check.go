package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/keeldns/keeldns/internal/check"
)

const checkUsage = `keeldns check finds what is wrong with a Corefile, a ConfigMap or the coredns chart's values.
It opens no socket and needs no cluster. It exits with 0 if the server would take the Corefile, and otherwise with 1.

Usage:
  keeldns check [flags] FILE...
  kubectl -n kube-system get configmap coredns -o yaml | keeldns check -`

// verdict is what -o json prints.
type verdict struct {
	OK    bool           `json:"ok"`
	Files []check.Result `json:"files"`
}

func runCheck(args []string) error {
	var (
		options = check.Options{Port: 53, Env: map[string]string{}}
		flags   = newFlags(checkUsage)
		asJSON  = jsonFlag(flags)
	)
	flags.BoolVar(&options.Strict, "strict", false, "fail on warnings too")
	flags.Func("env", "a variable of the pod, as `NAME[=VALUE]`; without a value, the one it has here", envFlag(options.Env))
	flags.Func("mount", "a file or folder of the pod, as `PATH[=COPY]`; without a copy, it is taken on trust", mountFlag(&options.Mounts))
	flags.Func("dns.port", "the `port` of server blocks that name none (default 53)", portFlag(&options.Port))
	files, err := parseMixed(flags, args)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return misusef("name a file to check, or - for standard input")
	}

	all := verdict{OK: true}
	for _, file := range files {
		result := checkFile(file, options)
		if all.OK, all.Files = all.OK && result.OK, append(all.Files, result); !*asJSON {
			fmt.Print(result)
		}
	}
	if *asJSON {
		err = printJSON(all)
	}
	if err == nil && !all.OK {
		return errReported
	}
	return err
}

func checkFile(path string, options check.Options) check.Result {
	if path == "-" {
		return check.Stream("stdin", os.Stdin, options)
	}
	return check.File(path, options)
}

func envFlag(env map[string]string) func(string) error {
	return func(text string) error {
		name, value, given := strings.Cut(text, "=")
		if !given {
			value = os.Getenv(name)
		}
		if env[name] = value; name == "" {
			return errors.New("the name is missing")
		}
		return nil
	}
}

func mountFlag(mounts *[]check.Mount) func(string) error {
	return func(text string) error {
		path, local, given := strings.Cut(text, "=")
		if !filepath.IsAbs(path) {
			return errors.New("the path in the pod must start with /")
		}
		if _, err := os.Stat(local); given && err != nil {
			return err
		}
		*mounts = append(*mounts, check.Mount{Path: filepath.Clean(path), Local: local})
		return nil
	}
}
