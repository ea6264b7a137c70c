package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCalledAsNode(t *testing.T) {
	for args, want := range map[string]bool{
		"-localip 169.254.20.10 -conf /etc/Corefile": true,
		"-conf /etc/Corefile --localip=fd00::53":     true,
		"-conf /etc/coredns/Corefile":                false,
		"-conf localip":                              false,
	} {
		if got := calledAsNode(strings.Fields(args)); got != want {
			t.Errorf("%s: got %t", args, got)
		}
	}
}

func TestNodeCommandsThatDoNotServe(t *testing.T) {
	written := filepath.Join(t.TempDir(), "pid")
	if err := os.WriteFile(written, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		args []string
		want string
	}{
		"ready":         {[]string{"-ready", "-pidfile", written}, ""},
		"not ready":     {[]string{"-ready", "-pidfile", written + "-not"}, "not ready"},
		"no pidfile":    {[]string{"-ready"}, "-ready needs -pidfile"},
		"stay alone":    {[]string{"-stay"}, "-stay goes only with -cleanup"},
		"no address":    {nil, "-localip is missing"},
		"a stray value": {[]string{"-setupiptables", "false"}, `unexpected argument "false"`},
	} {
		t.Run(name, func(t *testing.T) {
			err := runNode(c.args)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
