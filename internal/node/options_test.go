package node

import (
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/node/host"
)

func getenv(name string) string {
	return map[string]string{
		"KUBE_DNS_SERVICE_HOST": "10.96.0.10", "KUBE_DNS_UPSTREAM_SERVICE_HOST": "10.96.0.11",
		"KUBE_DNS_FALLBACK_SERVICE_HOST": "10.96.0.12", "KUBE_DNS_FALLBACK_V6_SERVICE_HOST": "fd00::c",
	}[name]
}

func parse(args ...string) (*Options, host.Layout, error) {
	flags := flag.NewFlagSet("node", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	options := AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, host.Layout{}, err
	}
	layout, err := options.layout(getenv)
	return options, layout, err
}

func TestLayouts(t *testing.T) {
	for name, c := range map[string]struct{ args, want string }{
		"upstream's":                {"-localip 169.254.20.10,10.96.0.10 -upstreamsvc kube-dns-upstream", "[169.254.20.10 10.96.0.10] own 169.254.20.10 []"},
		"upstream's under IPVS":     {"-localip 169.254.20.10,", "[169.254.20.10] own 169.254.20.10 []"},
		"the Service's comes first": {"-localip 10.96.0.10,169.254.20.10", "[10.96.0.10 169.254.20.10] own 169.254.20.10 []"},
		"none is link-local":        {"-localip 192.0.2.53,10.96.0.10", "[192.0.2.53 10.96.0.10] own 192.0.2.53 []"},
		"mapped and repeated":       {"-localip ::ffff:169.254.20.10,169.254.20.10", "[169.254.20.10] own 169.254.20.10 []"},
		"both families": {
			"-localip fd00::53,169.254.20.10 -fallbacksvc kube-dns-fallback,kube-dns-fallback-v6",
			"[fd00::53 169.254.20.10] own 169.254.20.10 [10.96.0.12 fd00::c]",
		},
		"a fall-back by address": {"-localip 169.254.20.10 -fallbacksvc 10.0.0.1", "[169.254.20.10] own 169.254.20.10 [10.0.0.1]"},
		"no address or rules":    {"-localip 0.0.0.0 -setupinterface=false -setupiptables=false -skipteardown=true", "[0.0.0.0] own 0.0.0.0 []"},
	} {
		t.Run(name, func(t *testing.T) {
			_, layout, err := parse(strings.Fields(c.args)...)
			if got := fmt.Sprint(layout.Addresses, " own ", layout.Own(true), " ", layout.Fallbacks); err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestSyncInterval(t *testing.T) {
	for _, text := range []string{"60", "60ns", "60s", "1m"} {
		if options, _, err := parse("-localip=169.254.20.10", "-syncinterval", text); err != nil || options.RepairEvery != time.Minute {
			t.Errorf("%s: got %v, %v", text, options, err)
		}
	}
}

func TestBadFlags(t *testing.T) {
	const base = "-localip 169.254.20.10 "
	for name, c := range map[string]struct{ args, want string }{
		"no address":             {"", "-localip is missing"},
		"not an address":         {"-localip 169.254.20", `"169.254.20" is not an IP address`},
		"a placeholder":          {"-localip __PILLAR__LOCAL__DNS__", "__PILLAR__LOCAL__DNS__ has not been filled in"},
		"IPv6 link-local":        {"-localip fe80::1", "use one in fd00::/8"},
		"loopback":               {"-localip 127.0.0.1", "pods cannot ask 127.0.0.1"},
		"a long link name":       {base + "-interfacename abcdefghijklmnop", "up to 15"},
		"no interval":            {base + "-syncinterval 0", "1 or more"},
		"a bad port":             {base + "-health-port 70000", "from 1 to 65535"},
		"metrics without a port": {base + "-metrics-listen-address 9353", "HOST:PORT"},
		"an unknown Service":     {base + "-fallbacksvc no-such", "NO_SUCH_SERVICE_HOST holds no address"},
		"the upstream Service":   {base + "-fallbacksvc kube-dns", "a Service that nothing else asks"},
		"the other family":       {base + "-fallbacksvc fd00::c", "no address of the same family as fd00::c"},
		"two of a family":        {base + "-fallbacksvc 10.0.0.1,10.0.0.2", "10.0.0.2 is the second"},
		"a fall-back, no rules":  {base + "-fallbacksvc 10.0.0.1 -setupiptables=false", "needs the rules"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, _, err := parse(strings.Fields(c.args)...); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func FuzzFlags(f *testing.F) {
	f.Add("169.254.20.10,fd00::53", "kube-dns-fallback,fd00::c", "60ns")
	f.Fuzz(func(t *testing.T, addresses, fallbacks, interval string) {
		options, layout, err := parse("-localip", addresses, "-fallbacksvc", fallbacks, "-syncinterval", interval)
		if err == nil && (len(layout.Addresses) == 0 || len(layout.Fallbacks) > 2 || options.RepairEvery < time.Second) {
			t.Errorf("accepted %+v", options)
		}
	})
}
