package main

import (
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"keeldns": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await, "freeport": freePort},
	})
}

// exits STATUS ARG... runs keeldns, which must end with just that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := "0"
	if err := ts.Exec("keeldns", args[1:]...); err != nil {
		status = strings.TrimPrefix(err.Error(), "exit status ")
	}
	if status != args[0] {
		ts.Fatalf("the status is %s, want %s", status, args[0])
	}
}

// await FILE [TEXT] waits until a file is not empty, and holds the text.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(plugintest.Patience); ; time.Sleep(10 * time.Millisecond) {
		content, _ := os.ReadFile(ts.MkAbs(args[0])) // It may not be there yet.
		if len(content) > 0 && strings.Contains(string(content), strings.Join(args[1:], " ")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("%s holds only %q", args[0], content)
		}
	}
}

// freeport sets $PORT to a port of the loopback address that is free for UDP and TCP.
func freePort(ts *testscript.TestScript, _ bool, _ []string) {
	for {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		ts.Check(err)
		udp, err := net.ListenPacket("udp", tcp.Addr().String())
		if ts.Check(tcp.Close()); err == nil {
			ts.Check(udp.Close())
			ts.Setenv("PORT", strconv.Itoa(tcp.Addr().(*net.TCPAddr).Port))
			return
		}
	}
}
