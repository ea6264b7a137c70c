//go:build !pod

package main

import (
	"errors"
	"flag"
	"os"
	"regexp"

	"github.com/keeldns/keeldns/internal/install"
	"github.com/keeldns/keeldns/internal/terminal"
)

const renderUsage = `keeldns render prints plain manifests for a CoreDNS resource, or for the DNS settings of an RKE cluster.yml.
It needs no cluster, and checks the file and its Corefile first. The manifests need no operator.

Usage:
  keeldns render -f FILE [--image REF]

Examples:
  keeldns render -f dns.yaml --image registry.example/keeldns:0.3.0 | kubectl apply -f -
  keeldns render -f cluster.yml --image registry.example/keeldns:0.3.0 > dns-manifests.yaml`

// imageName is lax: it catches an empty variable, a URL or a pasted space, and leaves the rest to the runtime.
var imageName = regexp.MustCompile(`^\w[\w.:\[\]-]*(/\w[\w.-]*)*(:\w[\w.-]*)?(@\w+:[[:xdigit:]]{32,})?$`)

// inputFlags say which DNS is wanted.
type inputFlags struct{ file, image string }

func addInputFlags(flags *flag.FlagSet) *inputFlags {
	f := new(inputFlags)
	setFile := func(path string) error {
		if f.file != "" || path == "" {
			return errors.New("give one file")
		}
		f.file = path
		return nil
	}
	flags.Func("f", "a CoreDNS resource or an RKE cluster.yml, as a `file`; - is standard input", setFile)
	flags.Func("filename", "the same `file` as -f", setFile)
	flags.Func("image", "keeldns's image, as `REPOSITORY:TAG` or with a digest", func(name string) error {
		if f.image = name; !imageName.MatchString(name) {
			return errors.New("use a name such as registry.example/keeldns:0.3.0")
		}
		return nil
	})
	return f
}

// read gives nil if no file was named.
func (f *inputFlags) read() (*install.Input, error) {
	switch f.file {
	case "":
		return nil, nil
	case "-":
		return install.Read("stdin", os.Stdin)
	}
	file, err := os.Open(f.file)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return install.Read(f.file, file)
}

func runRender(args []string) error {
	flags := newFlags(renderUsage)
	f := addInputFlags(flags)
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if f.file == "" {
		return misusef("name a file with -f, or - for standard input")
	}
	input, err := f.read()
	if err != nil {
		return err
	}
	manifest, err := input.Render(f.image, terminal.For(os.Stderr))
	if err == nil {
		_, err = os.Stdout.Write(manifest)
	}
	return err
}
