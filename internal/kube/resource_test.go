package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// serving has a page for each continue token. A missing one has expired.
func serving(t *testing.T, pages map[string]string) *Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		page, found := pages[r.FormValue("continue")]
		if !found {
			w.WriteHeader(http.StatusGone)
			page = `{"apiVersion":"v1","kind":"Status","status":"Failure","message":"the token is too old"}`
		}
		fmt.Fprint(w, page)
	}))
	t.Cleanup(server.Close)
	client, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestListAndCount(t *testing.T) {
	type item struct{ N int }
	const first = `{"metadata":{"continue":"a","remainingItemCount":2},"items":[{"n":1}]}`
	for _, c := range []struct {
		about               string
		pages               map[string]string
		wantList, wantCount string
	}{
		{"none", map[string]string{"": `{"items":[]}`}, "[] <nil>", "0 <nil>"},
		{"pages, one of them empty", map[string]string{"": first, "a": `{"metadata":{"continue":"b"}}`, "b": `{"items":[{"n":2},{"n":3}]}`}, "[{1} {2} {3}] <nil>", "3 <nil>"},
		{"a later page fails", map[string]string{"": first}, "[] the token is too old", "3 <nil>"},
		{"no count", map[string]string{"": `{"metadata":{"continue":"a"},"items":[{"n":1}]}`, "a": `{}`}, "[{1}] <nil>", "does not say how many pods"},
	} {
		t.Run(c.about, func(t *testing.T) {
			client, pods := serving(t, c.pages), Resource[item](Pods)
			if got := fmt.Sprintln(pods.List(t.Context(), client, Selection{})); !strings.Contains(got, c.wantList) {
				t.Errorf("the list is %s, want %s", got, c.wantList)
			}
			if got := fmt.Sprintln(pods.Count(t.Context(), client)); !strings.Contains(got, c.wantCount) {
				t.Errorf("the count is %s, want %s", got, c.wantCount)
			}
		})
	}
}
