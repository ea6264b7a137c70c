// Command image builds keeldns's container images from the module in the current folder. docs/images.md is its manual.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/image"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], image.Release(".").Announced(os.Stderr), os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, compile image.Compiler, out io.Writer) error {
	var (
		flags    = flag.NewFlagSet("image", flag.ExitOnError)
		name     = flags.String("name", "", "the image's name, as `REGISTRY/REPOSITORY:TAG`")
		archList = flags.String("arch", "amd64,arm64", "the `architectures` to build for")
		file     = flags.String("o", "", "write a tarball to this `path`")
		push     = flags.Bool("push", false, "push to the registry in the name")
	)
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *name == "":
		return errors.New("the image has no default name; give one, as in: make image IMAGE=registry.example.com/keeldns:1")
	case *file == "" && !*push:
		return errors.New("say where the image goes: -o PATH, -push, or both")
	}
	tag, err := image.ParseTag(*name)
	if err != nil {
		return err
	}
	archs, err := parseArchs(*archList)
	if err != nil {
		return err
	}
	index, err := image.Build(ctx, compile, archs...)
	if err != nil {
		return err
	}
	if *file != "" {
		var archive bytes.Buffer
		if err := image.WriteArchive(&archive, tag, index); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(*file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(*file, archive.Bytes(), 0o644); err != nil {
			return err
		}
	}
	if *push {
		fmt.Fprintln(os.Stderr, "pushing", tag)
		if err := image.Push(ctx, tag, index); err != nil {
			return err
		}
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s@%s\n", tag, digest)
	return err
}

func parseArchs(list string) (archs []string, err error) {
	for arch := range strings.SplitSeq(list, ",") {
		if arch = strings.TrimSpace(arch); arch != "amd64" && arch != "arm64" {
			return nil, fmt.Errorf("unknown architecture %q: there are amd64 and arm64", arch)
		}
		if !slices.Contains(archs, arch) {
			archs = append(archs, arch)
		}
	}
	return archs, nil
}
