// Command release builds a release from the checkout in the current folder. docs/releases.md is its manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/keeldns/keeldns/internal/image"
	"github.com/keeldns/keeldns/internal/release"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) (err error) {
	var (
		flags    = flag.NewFlagSet("release", flag.ExitOnError)
		name     = flags.String("image", "", "the image's name, as `REGISTRY/REPOSITORY:TAG` (default none)")
		folder   = flags.String("o", "", "the `folder` to write to")
		database = flags.String("vulndb", "", "the vulnerability database's `URL` (default Go's own)")
		plan     = release.Plan{Checkout: ".", Compile: image.Release(".").Announced(os.Stderr), Platforms: release.Platforms()}
	)
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 || *folder == "" {
		return errors.New("say where the release goes, with -o FOLDER and no other argument")
	}
	if *name != "" {
		if plan.Image, err = image.ParseTag(*name); err != nil {
			return err
		}
	}
	if err := (audit{goDatabase, govulncheck, os.Stderr}).run(ctx, *database); err != nil {
		return err
	}
	files, err := plan.Build(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(*folder, 0o755); err != nil {
		return err
	}
	for _, f := range files {
		path := filepath.Join(*folder, f.Path)
		if err := os.WriteFile(path, f.Content, 0o644); err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}
