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

func TestOnlyAnUnreachableFallbackIsPassedOver(t *testing.T) {
	up, down := httptest.NewServer(http.NotFoundHandler()), httptest.NewServer(nil)
	defer up.Close()
	down.Close()
	fail := func(_ context.Context, database string) error { return errors.New(database) }
	for _, c := range []struct{ about, fallback, named, wantErr string }{
		{"the fallback replies", up.URL, "", "govulncheck did not pass: " + up.URL},
		{"a named database is down", up.URL, down.URL, "govulncheck did not pass: " + down.URL},
		{"the fallback is down", down.URL, "", "<nil>"},
	} {
		t.Run(c.about, func(t *testing.T) {
			var log strings.Builder
			err := audit{c.fallback, fail, &log}.run(t.Context(), c.named)
			if fmt.Sprint(err) != c.wantErr || strings.Contains(log.String(), "NOT checked") != (err == nil) {
				t.Errorf("got %v, and the log %q", err, log.String())
			}
		})
	}
}
