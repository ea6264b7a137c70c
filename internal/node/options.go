package node

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/node/host"
)

// maxAddresses is far more than the two of each family that a node needs.
const maxAddresses = 16

// Options are node-cache's flags, and ours.
type Options struct {
	Addresses []netip.Addr
	// Link is the name of the link that holds them.
	Link                string
	OwnsLink, OwnsRules bool
	SkipTeardown        bool
	RepairEvery         time.Duration
	// Template is the Corefile with node-cache's placeholders, and Corefile the name that it is served under.
	Template, Corefile string
	// Watch says that Corefile is the central replicas' own, and no template.
	Watch bool
	// KubeDNS is the folder of the kube-dns ConfigMap, which need not exist.
	KubeDNS string
	// Upstream and each of Fallbacks is a Service's name, or its address.
	Upstream  string
	Fallbacks []string
	// Port is what clients ask. SparePort is listened on if another program holds that.
	Port, SparePort, HealthPort uint16
	MetricsAddress              string
}

// AddFlags returns the default Options, which the flags then change.
func AddFlags(flags *flag.FlagSet) *Options {
	o := &Options{Link: "nodelocaldns", RepairEvery: time.Second, Port: 53, SparePort: 530, HealthPort: 8080, MetricsAddress: "0.0.0.0:9353"}
	flags.Func("localip", "the `addresses` to serve on, with commas between them", o.setAddresses)
	flags.BoolVar(&o.OwnsLink, "setupinterface", true, "make a link that holds the addresses")
	flags.Func("interfacename", "the `name` of that link (default nodelocaldns)", o.setLink)
	flags.BoolVar(&o.OwnsRules, "setupiptables", true, "install the rules that steer queries, with nftables")
	flags.BoolVar(&o.SkipTeardown, "skipteardown", false, "leave the link and the rules in place at the end")
	flags.Func("syncinterval", "the `seconds` between checks of the link and the rules (default 1)", o.setRepairEvery)
	flags.StringVar(&o.Template, "basecorefile", "/etc/coredns/Corefile.base", "the `path` of the Corefile's template; if it is missing, -conf is read")
	flags.StringVar(&o.Corefile, "corefile", "/etc/Corefile", "the `path` that stands in for a missing -conf")
	flags.BoolVar(&o.Watch, "watch", false, "take -conf for the central replicas' own Corefile, and fit it to the host's network")
	flags.StringVar(&o.KubeDNS, "kubednscm", "/etc/kube-dns", "the `folder` of the kube-dns ConfigMap")
	flags.StringVar(&o.Upstream, "upstreamsvc", "kube-dns", "the `Service` of the central replicas, by name or address")
	flags.Func("fallbacksvc", "the `Services` that answer while the agent cannot, one for each family, by name or address", func(list string) error {
		o.Fallbacks = splitList(list)
		return nil
	})
	flags.Func("health-port", "the `port` of the health directive, whose probes are kept from conntrack (default 8080)", setPort(&o.HealthPort))
	flags.Func("spare-port", "the `port` to listen on if another program holds the DNS port on all addresses (default 530)", setPort(&o.SparePort))
	flags.Func("metrics-listen-address", "the `address` of the agent's own /metrics and /health, or empty (default 0.0.0.0:9353)", o.setMetricsAddress)
	flags.Bool("reloadwithsignal", true, "a changed template is always served at once, whatever this says")
	return o
}

// splitList passes over empty items, since the upstream manifest leaves a trailing comma under IPVS.
func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

func (o *Options) setAddresses(list string) error {
	o.Addresses = nil
	for _, word := range splitList(list) {
		address, err := netip.ParseAddr(word)
		address = address.Unmap()
		switch {
		case err != nil && strings.HasPrefix(word, placeholderPrefix):
			return fmt.Errorf("%s has not been filled in", word)
		case err != nil:
			return fmt.Errorf("%q is not an IP address", word)
		case address.Zone() != "" || address.Is6() && address.IsLinkLocalUnicast():
			return fmt.Errorf("pods cannot reach %s, which belongs to one link; use one in fd00::/8", word)
		case len(o.Addresses) == maxAddresses:
			return fmt.Errorf("the limit is %d addresses", maxAddresses)
		case !slices.Contains(o.Addresses, address):
			o.Addresses = append(o.Addresses, address)
		}
	}
	return nil
}

func (o *Options) setLink(name string) error {
	if o.Link = name; !regexp.MustCompile(`^[\w][\w.-]{0,14}$`).MatchString(name) {
		return errors.New("a link's name is up to 15 letters, digits, dots, dashes and underscores")
	}
	return nil
}

// setRepairEvery takes 60, 60s and 60ns alike. The last is node-cache's, which multiplies the duration by a second.
func (o *Options) setRepairEvery(text string) (err error) {
	if count := strings.TrimSuffix(text, "ns"); strings.Trim(count, "0123456789") == "" {
		text = count + "s"
	}
	if o.RepairEvery, err = time.ParseDuration(text); err != nil || o.RepairEvery < time.Second {
		return errors.New("give a number of seconds, 1 or more")
	}
	return nil
}

func (o *Options) setMetricsAddress(address string) error {
	if o.MetricsAddress = address; address == "" {
		return nil
	}
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return errors.New("write HOST:PORT or :PORT")
	}
	return setPort(new(uint16))(port)
}

func setPort(port *uint16) func(string) error {
	return func(text string) error {
		n, err := strconv.ParseUint(text, 10, 16)
		if *port = uint16(n); err != nil || n == 0 {
			return errors.New("a port is a number from 1 to 65535")
		}
		return nil
	}
}

// layout checks the Options against each other, and says what they ask of the machine.
func (o *Options) layout(getenv func(string) string) (host.Layout, error) {
	l := host.Layout{Link: o.Link, Addresses: o.Addresses, Port: o.Port, ListenPort: o.Port, HealthPort: o.HealthPort}
	if len(o.Addresses) == 0 {
		return l, errors.New("-localip is missing: name the address to serve on, such as -localip 169.254.20.10")
	}
	for _, address := range o.Addresses {
		if (o.OwnsLink || o.OwnsRules) && (address.IsUnspecified() || address.IsLoopback() || address.IsMulticast()) {
			return l, fmt.Errorf("-localip: pods cannot ask %s; it will do only with -setupinterface=false -setupiptables=false", address)
		}
	}
	if len(o.Fallbacks) > 0 && !o.OwnsRules {
		return l, errors.New("-fallbacksvc needs the rules that -setupiptables=false turns off")
	}
	upstream, _ := serviceAddress(o.Upstream, getenv) // Only a template that names it needs it.
	for _, service := range o.Fallbacks {
		address, err := serviceAddress(service, getenv)
		switch {
		case err != nil:
			return l, fmt.Errorf("-fallbacksvc: %w", err)
		case address == upstream || slices.Contains(o.Addresses, address):
			return l, fmt.Errorf("-fallbacksvc: %s is also in -upstreamsvc or -localip; it must be a Service that nothing else asks", address)
		case !l.Own(address.Is4()).IsValid():
			return l, fmt.Errorf("-fallbacksvc: -localip has no address of the same family as %s", address)
		case slices.ContainsFunc(l.Fallbacks, func(other netip.Addr) bool { return other.Is4() == address.Is4() }):
			return l, fmt.Errorf("-fallbacksvc: %s is the second of its family", address)
		}
		l.Fallbacks = append(l.Fallbacks, address)
	}
	return l, nil
}

// serviceAddress finds a Service of the pod's namespace in the variable that the kubelet sets for it.
func serviceAddress(service string, getenv func(string) string) (netip.Addr, error) {
	if address, err := netip.ParseAddr(service); err == nil {
		return address.Unmap(), nil
	}
	variable := strings.ToUpper(strings.ReplaceAll(service, "-", "_")) + "_SERVICE_HOST"
	address, err := netip.ParseAddr(getenv(variable))
	if err != nil {
		return address, fmt.Errorf("%s holds no address: the Service %s must exist in the pod's namespace before the container starts", variable, service)
	}
	return address.Unmap(), nil
}
