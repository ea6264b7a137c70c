package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	goDatabase = "https://vuln.go.dev"
	// reachWithin is long for one small file, and short enough for a network that drops packets.
	reachWithin = 15 * time.Second
)

// checkVulnerabilities fails on a finding, and on a database that replies wrongly. One that cannot be reached is only
// reported, so that a release can be made on a closed network.
func checkVulnerabilities(ctx context.Context, database string, scan func(ctx context.Context, database string) error, log io.Writer) error {
	database = strings.TrimSuffix(cmp.Or(database, goDatabase), "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, database+"/index/db.json.gz", nil)
	if err != nil {
		return err
	}
	// govulncheck judges any other kind of URL itself.
	if request.URL.Scheme == "http" || request.URL.Scheme == "https" {
		response, err := (&http.Client{Timeout: reachWithin}).Do(request)
		if err != nil {
			fmt.Fprintf(log, "release: NOT checked for vulnerabilities, since the database cannot be reached: %v\n", err)
			return ctx.Err()
		}
		response.Body.Close()
	}
	if err := scan(ctx, database); err != nil {
		return fmt.Errorf("govulncheck did not pass: %w", err)
	}
	return nil
}

func govulncheck(ctx context.Context, database string) error {
	cmd := exec.CommandContext(ctx, "go", "tool", "govulncheck", "-db", database, "./cmd/...")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd.Run()
}
