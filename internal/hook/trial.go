package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/ask"
	"github.com/keeldns/keeldns/internal/check"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/server"
)

// Trial is a Corefile on probation, in a pod that has the replicas' files and variables and gets no queries.
type Trial struct {
	Corefile    string
	Environment []string
	// Lookup is addressed to this pod. Without a server, the Corefile is only checked.
	Lookup ask.Lookup
	// Probes are the kubelet's, as PORT/PATH. Serving replicas reload the Corefile, and would fail them too.
	Probes []string
	// Keep are names that must fare no worse than they do at Serving, if that is valid.
	Keep    []string
	Serving netip.AddrPort
	Log     io.Writer
}

// Run says what would go wrong if the replicas had the Corefile.
func (t Trial) Run(ctx context.Context, options server.Options) error {
	if err := t.check(options.Port); err != nil || !t.Lookup.Server.IsValid() {
		return err
	}
	before := t.present(ctx)
	options.Corefile, options.Source = t.Corefile, corefile.System{}
	s, err := server.Start(options)
	if err != nil {
		return fmt.Errorf("the new Corefile does not start:\n%w", err)
	}
	defer func() {
		hurry := make(chan struct{})
		close(hurry)
		s.Stop(hurry)
	}()
	for _, probe := range t.Probes {
		if err := ask.Until(ctx, func(ctx context.Context) error { return t.probe(ctx, probe) }); err != nil {
			return fmt.Errorf("with the new Corefile, the kubelet's probe of :%s fails: %w", probe, err)
		}
	}
	found, err := t.Lookup.Await(ctx)
	for _, line := range found {
		fmt.Fprintln(t.Log, line)
	}
	for i, name := range t.Keep {
		if err == nil && before[i] > failed {
			err = ask.Until(ctx, func(ctx context.Context) error { return t.compare(ctx, name, before[i]) })
		}
	}
	if err != nil {
		return fmt.Errorf("the new Corefile does not resolve:\n%w", err)
	}
	return nil
}

func (t Trial) check(port uint16) error {
	options := check.Options{Port: port, Mounts: []check.Mount{{Path: "/", Local: "/"}}, Env: map[string]string{}}
	for _, variable := range t.Environment {
		name, value, _ := strings.Cut(variable, "=")
		options.Env[name] = value
	}
	result := check.File(t.Corefile, options)
	if !result.OK {
		result.Problems = slices.DeleteFunc(result.Problems, func(p check.Problem) bool { return p.Severity != check.Error })
		return errors.New(strings.TrimSpace(result.String()))
	}
	fmt.Fprint(t.Log, result)
	return nil
}

func (t Trial) probe(ctx context.Context, probe string) error {
	port, path, _ := strings.Cut(probe, "/")
	address := "http://" + net.JoinHostPort(t.Lookup.Server.Addr().String(), port) + "/" + path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return ask.GiveUp(err)
	}
	// The pod's variables may name a proxy, which the kubelet would not use.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return ask.GiveUp(fmt.Errorf("nothing listens there; add the plugin %q, or turn the probe off", path))
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 500)) // The status says enough without it.
	return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(body)))
}

// outcome is how well a name fares, from worst to best.
type outcome int

const (
	failed outcome = iota
	answered
	resolved
)

func (t Trial) outcomeAt(ctx context.Context, address netip.AddrPort, name string) (outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit/2)
	defer cancel()
	for _, qtype := range []uint16{dns.TypeA, dns.TypeAAAA} {
		switch reply, err := t.Lookup.Networks[0].At(address).Ask(ctx, name, qtype); {
		case err != nil:
			return failed, errors.New("no reply")
		case ask.AddressesIn(reply) != nil:
			return resolved, nil
		case reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
			return failed, ask.RcodeError(reply.Rcode)
		}
	}
	return answered, errors.New("no address")
}

// present asks the serving replicas. What they fail at holds no release back, since it may be the one that mends them.
func (t Trial) present(ctx context.Context) []outcome {
	outcomes := make([]outcome, len(t.Keep))
	var asking sync.WaitGroup
	for i, name := range t.Keep {
		if t.Serving.IsValid() {
			asking.Go(func() { outcomes[i], _ = t.outcomeAt(ctx, t.Serving, name) })
		}
	}
	asking.Wait()
	return outcomes
}

func (t Trial) compare(ctx context.Context, name string, before outcome) error {
	after, err := t.outcomeAt(ctx, t.Lookup.Server, name)
	if after >= before {
		return nil
	}
	return fmt.Errorf("%q is answered now, but would get %w\nif that is meant, upgrade once with verify.keep: []", name, err)
}
