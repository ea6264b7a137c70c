package script

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/keeldns/keeldns/test/internal/casefile"
	"github.com/keeldns/keeldns/test/internal/client"
	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/upstream"
	"github.com/keeldns/keeldns/test/internal/wait"
)

const (
	startLimit = 10 * time.Second
	startPause = 250 * time.Millisecond // For a server that opens one port and then fails on the next.
	watchPause = 200 * time.Millisecond // For a change to the cluster to reach the server.
	logLimit   = time.Second
	probeLimit = 5 * time.Second // For health checks and dnstap messages, which a server sends at its own pace.
)

var errNotStarted = errors.New("no server was started")

// do carries out one step and returns its output.
func (r *runner) do(step casefile.Step) ([]string, error) {
	if step.Verb() == "" {
		return nil, nil
	}
	verb, known := map[string]struct {
		usage string // Its words in capitals, up to the first bracket, are required.
		do    func(args []string) ([]string, error)
	}{
		"start":       {"[VAR=value...] [-flag...]", func(args []string) ([]string, error) { return r.start(args, step.Want) }},
		"signal":      {"USR1|TERM", r.signal},
		"logged":      {"REGEXP", func([]string) ([]string, error) { return r.logged(step) }},
		"sleep":       {"DURATION", sleep},
		"copy":        {"FILE NAME", r.copy},
		"certificate": {"", r.certificate},
		"apply":       {"FILE", r.changeCluster(r.stage.Apply)},
		"delete":      {"FILE", r.changeCluster(r.stage.Delete)},
		"query":       {"TYPE NAME [option...]", r.client.Query},
		"first":       {"TYPE NAME [option...]", r.client.First},
		"transfer":    {"TYPE ZONE [option...]", r.client.Transfer},
		"packet":      {"HEX", r.client.Packet},
		"http":        {":PORT/PATH", r.http},
		"metric":      {":PORT NAME", r.metric},
		"upstream":    {"IP MODE", r.withUpstream(setMode)},
		"asked":       {"IP", r.withUpstream(asked)},
		"probed":      {"IP", r.withUpstream(r.probed)},
		"tap":         {"listen|dial ADDRESS", r.tap},
		"tapped":      {"COUNT", r.tapped},
	}[step.Verb()]
	if !known {
		return nil, errors.New("unknown step")
	}
	if required, _, _ := strings.Cut(verb.usage, "["); len(step.Args()) < len(strings.Fields(required)) {
		return nil, fmt.Errorf("usage: %s %s", step.Verb(), verb.usage)
	}
	return verb.do(step.Args())
}

// start runs the server. Arguments before the first flag are its environment.
func (r *runner) start(args, want []string) ([]string, error) {
	if r.server != nil {
		r.server.Kill()
	}
	var env []string
	for len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		env, args = append(env, args[0]), args[1:]
	}
	server, err := r.stage.Launch(env, args)
	if err != nil {
		return nil, err
	}
	r.server = server
	if !wait.Until(startLimit+r.Patience, func() bool { return !server.Alive() || r.stage.Listening() }) {
		return []string{"not listening"}, nil
	}
	wait.Until(startPause, func() bool { return !server.Alive() })
	wait.Until(r.Patience, func() bool { return !server.Alive() || slices.Contains(want, server.Status()) })
	r.started = time.Now()
	return []string{server.Status()}, nil
}

func (r *runner) signal(args []string) ([]string, error) {
	signal, known := map[string]os.Signal{"USR1": syscall.SIGUSR1, "TERM": syscall.SIGTERM}[args[0]]
	switch {
	case !known:
		return nil, fmt.Errorf("unknown signal %s", args[0])
	case r.server == nil:
		return nil, errNotStarted
	}
	r.changed = time.Now()
	return nil, r.server.Signal(signal)
}

func (r *runner) logged(step casefile.Step) ([]string, error) {
	pattern, err := regexp.Compile(strings.TrimSpace(strings.TrimPrefix(step.Line, step.Verb())))
	if err != nil {
		return nil, err
	}
	if r.server == nil {
		return nil, errNotStarted
	}
	limit := logLimit
	if slices.Contains(step.Want, "true") {
		limit += r.Patience
	}
	found := wait.Until(limit, func() bool { return pattern.MatchString(r.stage.Restore(r.server.Log())) })
	return []string{strconv.FormatBool(found)}, nil
}

func sleep(args []string) ([]string, error) {
	duration, err := time.ParseDuration(args[0])
	time.Sleep(duration)
	return nil, err
}

func (r *runner) copy(args []string) ([]string, error) {
	text, err := r.c.File(args[0])
	if err != nil {
		return nil, err
	}
	if args[1] != ResolvConf && !filepath.IsLocal(args[1]) {
		return nil, errors.New("the only file outside the case that may be written is " + ResolvConf)
	}
	if r.server != nil && r.server.Alive() {
		r.changed = time.Now()
	}
	return nil, r.stage.WriteFile(args[1], text)
}

func (r *runner) certificate([]string) ([]string, error) {
	certificate := r.stage.Certificate()
	return nil, errors.Join(r.stage.WriteFile("cert.pem", certificate.CertPEM), r.stage.WriteFile("key.pem", certificate.KeyPEM))
}

func (r *runner) changeCluster(change func([]objects.Object) error) func([]string) ([]string, error) {
	return func(args []string) ([]string, error) {
		text, err := r.c.File(args[0])
		if err != nil {
			return nil, err
		}
		list, err := objects.Parse(text)
		if err != nil {
			return nil, err
		}
		err = change(list)
		r.changed = time.Now()
		time.Sleep(watchPause)
		return nil, err
	}
}

// port reads ":PORT" and gives the real port.
func (r *runner) port(word string) (int, error) {
	port, err := strconv.ParseUint(strings.TrimPrefix(word, ":"), 10, 16)
	if err != nil {
		return 0, fmt.Errorf("%s is no :PORT", word)
	}
	return r.stage.Port(int(port)), nil
}

func (r *runner) http(args []string) ([]string, error) {
	word, path, _ := strings.Cut(args[0], "/")
	port, err := r.port(word)
	if err != nil {
		return nil, err
	}
	status, _ := client.Get(port, "/"+path)
	return []string{status}, nil
}

func (r *runner) metric(args []string) ([]string, error) {
	port, err := r.port(args[0])
	if err != nil {
		return nil, err
	}
	_, page := client.Get(port, "/metrics")
	return client.Samples(r.stage.Restore(page), args[1]), nil
}

func (r *runner) withUpstream(do func(*upstream.Server, []string) ([]string, error)) func([]string) ([]string, error) {
	return func(args []string) ([]string, error) {
		server := r.stage.Upstream(args[0])
		if server == nil {
			return nil, fmt.Errorf("%s is no upstream", args[0])
		}
		return do(server, args[1:])
	}
}

func setMode(server *upstream.Server, args []string) ([]string, error) {
	mode, err := upstream.ParseMode(args[0])
	if err == nil {
		server.SetMode(mode)
	}
	return nil, err
}

func asked(server *upstream.Server, _ []string) ([]string, error) {
	return []string{strconv.FormatInt(server.Asked(), 10)}, nil
}

func (r *runner) probed(server *upstream.Server, _ []string) (probes []string, _ error) {
	wait.Until(probeLimit+r.Patience, func() bool {
		probes = server.Probed()
		return len(probes) > 0
	})
	return probes, nil
}

// tap collects dnstap messages at tcp://:PORT, tls://:PORT or a socket in the case's folder.
func (r *runner) tap(args []string) ([]string, error) {
	network, address := "unix", filepath.Join(r.stage.Dir(), args[1])
	scheme, word, hasScheme := strings.Cut(args[1], "://")
	if hasScheme {
		port, err := r.port(word)
		if err != nil {
			return nil, err
		}
		network, address = "tcp", "127.0.0.1:"+strconv.Itoa(port)
	}
	switch args[0] {
	case "listen":
		listener, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		if scheme == "tls" {
			listener = tls.NewListener(listener, r.stage.Certificate().Showing())
		}
		r.sink.Accept(listener)
		return nil, nil
	case "dial":
		conn, err := net.Dial(network, address)
		if err != nil {
			return nil, err
		}
		if scheme == "tls" {
			conn = tls.Client(conn, r.stage.Certificate().Showing())
		}
		defer time.Sleep(watchPause) // The server counts the sink in only after the handshake.
		return nil, r.sink.Read(conn)
	default:
		return nil, fmt.Errorf("%s is neither listen nor dial", args[0])
	}
}

func (r *runner) tapped(args []string) ([]string, error) {
	count, err := strconv.Atoi(args[0])
	if err != nil {
		return nil, err
	}
	wait.Until(probeLimit+r.Patience, func() bool { return r.sink.Len() >= count })
	time.Sleep(watchPause) // For any that should not come.
	lines := r.sink.Take()
	for i, line := range lines {
		lines[i] = r.stage.Restore(line)
	}
	return lines, nil
}
