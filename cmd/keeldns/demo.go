package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/keeldns/keeldns/internal/ask"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/demo"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/server"
)

const demoUsage = `Serves a sample cluster on 127.0.0.1 until interrupted. It needs no root, and asks no upstream unless given one.

Usage:
  keeldns demo [-port PORT] [-upstream IP[:PORT]]`

func runDemo(args []string) error {
	flags, port := newFlags(demoUsage), uint16(1053)
	flags.Func("port", "the `port` to serve on (default 1053)", portFlag(&port))
	var upstream string
	flags.Func("upstream", "forward names outside the cluster to this `IP[:PORT]`", func(text string) error {
		if _, ok := ask.ParseAddress(text); !ok {
			return errors.New("give an IP address, and perhaps a port")
		}
		upstream = text
		return nil
	})
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	// The server would share a port with another of its kind, so find out first whether this one is free.
	probe, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err != nil {
		return fmt.Errorf("%w; choose another with -port", err)
	}
	address := netip.MustParseAddrPort(probe.LocalAddr().String())
	_ = probe.Close()

	folder, err := os.MkdirTemp("", "keeldns-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	objects := filepath.Join(folder, "cluster.yaml")
	if err := os.WriteFile(objects, demo.Cluster, 0o600); err != nil {
		return err
	}
	source := corefile.Text{Path: "demo", Content: demo.Corefile(address.Port(), upstream)}
	options := server.Options{Corefile: source.Path, Source: source, Objects: objects, InspectPort: inspect.ServerPort, Quiet: true}
	return runServer(options, func(*server.Server) error {
		fmt.Printf("The cluster is %s; changes to that file show at once.\n", objects)
		return demo.Tour(os.Stdout, address)
	}, nil)
}
