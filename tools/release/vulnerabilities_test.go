package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyAnUnreachableDatabaseIsPassedOver(t *testing.T) {
	up, down := httptest.NewServer(http.NotFoundHandler()), httptest.NewServer(nil)
	defer up.Close()
	down.Close()
	for _, c := range []struct{ about, database, wantErr, wantLog string }{
		{"a server", up.URL + "/", "govulncheck did not pass: a finding in " + up.URL, ""},
		{"a folder", "file:///db", "govulncheck did not pass: a finding in file:///db", ""},
		{"no server", down.URL, "<nil>", "NOT checked for vulnerabilities"},
	} {
		t.Run(c.about, func(t *testing.T) {
			var log strings.Builder
			err := checkVulnerabilities(t.Context(), c.database, func(_ context.Context, database string) error {
				return errors.New("a finding in " + database)
			}, &log)
			if fmt.Sprint(err) != c.wantErr || !strings.Contains(log.String(), c.wantLog) {
				t.Errorf("got %v, and the log %q", err, log.String())
			}
		})
	}
}
