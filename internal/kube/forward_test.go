package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	gorilla "github.com/gorilla/websocket"
	"k8s.io/client-go/rest"
)

func TestForwardReadsBothChannels(t *testing.T) {
	const data, complaints = "\x00\xd1\x4a", "\x01\xd1\x4a"
	for name, c := range map[string]struct {
		messages      []string
		want, wantErr string
	}{
		"data in pieces":     {[]string{data, complaints, "\x00an", "\x00", "\x00swer"}, "answer", ""},
		"a closed port":      {[]string{data, complaints, "\x01error forwarding port: connection refused"}, "", "nothing listens on port 19153"},
		"a later complaint":  {[]string{data, complaints, "\x00an", "\x01the sandbox has gone"}, "an", "the sandbox has gone"},
		"malformed messages": {[]string{"", "\x07other", "\x00", "\x00answer"}, "answer", ""},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				socket, err := (&gorilla.Upgrader{Subprotocols: []string{channelProtocol}}).Upgrade(w, r, nil)
				if err != nil {
					return
				}
				defer socket.Close()
				if _, got, _ := socket.ReadMessage(); string(got) != "\x00question" || r.URL.Query().Get("ports") != "19153" {
					t.Errorf("got %q at %s", got, r.URL)
				}
				for _, message := range c.messages {
					_ = socket.WriteMessage(gorilla.BinaryMessage, []byte(message))
				}
			}))
			defer server.Close()
			client, err := New(&rest.Config{Host: server.URL})
			if err != nil {
				t.Fatal(err)
			}
			conn, err := client.Forward(t.Context(), "kube-system", "dns", 19153)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, "question") // The server checks that it came.
			got, err := io.ReadAll(conn)
			if string(got) != c.want || (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
				t.Errorf("got %q and %v, want %q and %q", got, err, c.want, c.wantErr)
			}
		})
	}
}
