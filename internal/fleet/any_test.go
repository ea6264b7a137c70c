package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keeldns/keeldns/internal/inspect"
)

// behaving gives a server that does as its name says. It counts the connections to it that have not been ended.
func behaving(name string, open *int) Server {
	return Server{Name: name, connect: func(ctx context.Context) (*inspect.Client, func(), error) {
		switch name {
		case "hung":
			<-ctx.Done()
			return nil, nil, ctx.Err()
		case "broken":
			return nil, nil, errors.New("no route")
		case "forbidden":
			return nil, nil, &Forbidden{"kube-system", errors.New("no")}
		case "slow":
			time.Sleep(3 * time.Second)
		}
		*open++
		return inspect.NewClient(inspect.ServerPort, func(context.Context) (net.Conn, error) {
			near, far := net.Pipe()
			go func() {
				_, _ = far.Read(make([]byte, 4096))
				_, _ = io.WriteString(far, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
			}()
			return near, nil
		}), func() { *open-- }, nil
	}}
}

func TestOpenAny(t *testing.T) {
	for names, want := range map[string]string{
		"":               "0s <nil>",
		"well slow":      "0s well",
		"broken well":    "0s well",
		"hung hung well": "2s well",
		"slow well":      "1s well",
		"slow hung":      "3s slow",
		"forbidden well": "0s you may not look into the DNS pods",
		"hung broken":    "10s cannot look into hung: it does not answer\ncannot look into broken: no route",
		"hung hung hung": "12s cannot look into hung",
	} {
		synctest.Test(t, func(t *testing.T) {
			var servers []Server
			open := make([]int, len(strings.Fields(names)))
			for i, name := range strings.Fields(names) {
				servers = append(servers, behaving(name, &open[i]))
			}
			began := time.Now() // The clock is synctest's.
			session, err := OpenAny(t.Context(), servers)
			got := fmt.Sprint(time.Since(began), " ", err)
			if session != nil {
				got = fmt.Sprint(time.Since(began), " ", session.Name)
				session.Close()
			}
			if !strings.HasPrefix(got, want) {
				t.Errorf("%s: got %s, want %s", names, got, want)
			}
			time.Sleep(patience)
			synctest.Wait()
			for i, count := range open {
				if count != 0 {
					t.Errorf("%s: the connection to %s stays open", names, servers[i].Name)
				}
			}
		})
	}
}
