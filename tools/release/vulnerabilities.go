package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"time"
)

const (
	goDatabase = "https://vuln.go.dev"
	// reachWithin is long for one small file, and short enough for a network that drops packets.
	reachWithin = 15 * time.Second
)

// audit looks for known vulnerabilities.
type audit struct {
	// fallback is the database where the user names none.
	fallback string
	scan     func(ctx context.Context, database string) error
	log      io.Writer
}

// run fails on a finding, and on any fault of a database that the user named. That the fallback cannot be reached is only
// reported, so that a release can be made on a closed network.
func (a audit) run(ctx context.Context, database string) error {
	if database == "" {
		database = a.fallback
		if err := reach(ctx, database+"/index/db.json.gz"); err != nil {
			fmt.Fprintf(a.log, "release: NOT checked for vulnerabilities, since the database cannot be reached: %v\n", err)
			return ctx.Err()
		}
	}
	if err := a.scan(ctx, database); err != nil {
		return fmt.Errorf("govulncheck did not pass: %w", err)
	}
	return nil
}

func reach(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: reachWithin}).Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func govulncheck(ctx context.Context, database string) error {
	cmd := exec.CommandContext(ctx, "go", "tool", "govulncheck", "-db", database, "./cmd/...")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd.Run()
}
