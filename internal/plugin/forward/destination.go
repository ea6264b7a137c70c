package forward

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/upstream"
)

const maxDestinations = 15

// destination is one word after a forward line's zone: an address, a host name or a resolv.conf.
type destination struct {
	// Target has only the port of its Address if this is a host name.
	upstream.Target
	host, file string
}

var schemes = map[string]struct {
	protocol upstream.Protocol
	port     uint16
}{"dns": {upstream.UDP, 53}, "tls": {upstream.TLS, 853}, "https": {upstream.HTTPS, 443}}

var (
	hostName = regexp.MustCompile(`^(?i)([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z][a-z0-9_-]*\.?$`)
	// named splits HOST%NAME[:PORT], where an IPv6 host and its name stand in brackets together.
	named = regexp.MustCompile(`^(.*)%([^\]:]*)(.*)$`)
)

func parseDestinations(s *plugin.Setup, line *corefile.Args, serverName string) (destinations []destination) {
	if line.Left() > maxDestinations {
		line.Errorf("%d upstreams are more than the limit of %d", line.Left(), maxDestinations)
	}
	servers := 0
	for _, word := range line.Rest() {
		d, err := parseDestination(word, serverName)
		if err == nil && !d.Address.IsValid() {
			// As in CoreDNS, a file of that name comes before a host of that name.
			var addresses []netip.AddrPort
			if addresses, err = readResolvConf(s.Source, d.file); err == nil {
				d.host, servers = "", servers+len(addresses)-1
			} else if d.host != "" && errors.Is(err, fs.ErrNotExist) {
				d.file, err = "", nil
			} else if errors.Is(err, fs.ErrNotExist) {
				err = fmt.Errorf("%q is not an IP address, a host name or a file", word)
			}
		}
		if servers++; err != nil {
			line.Errorf("%v", err)
		}
		destinations = append(destinations, d)
	}
	if servers == 0 && len(destinations) > 0 {
		line.Errorf("%s lists no nameserver", destinations[0].file)
	}
	return destinations
}

func parseDestination(word, serverName string) (d destination, err error) {
	if word == "" {
		return d, errors.New("an upstream is empty: is an environment variable not set?")
	}
	schemeName, rest, hasScheme := strings.Cut(word, "://")
	if !hasScheme {
		schemeName, rest = "dns", word
	}
	scheme, ok := schemes[strings.ToLower(schemeName)]
	if !ok {
		return d, fmt.Errorf("forwarding to %s:// is not supported; use dns://, tls:// or https://", schemeName)
	}
	if d.Protocol = scheme.protocol; d.Protocol == upstream.HTTPS && strings.Contains(rest, "/") {
		return d, fmt.Errorf("%q has a path, but only /dns-query is supported; leave the path out", word)
	}
	if d.Protocol != upstream.UDP {
		d.ServerName = serverName
		if parts := named.FindStringSubmatch(rest); parts != nil && serverName != "" {
			return d, fmt.Errorf("%q names its server, and so does tls_servername; keep one of the two", word)
		} else if parts != nil {
			rest, d.ServerName = parts[1]+parts[3], parts[2]
		}
	}
	if d.Address, ok = parseAddress(rest, scheme.port); ok {
		return d, nil
	}
	host, port := rest, uint64(scheme.port)
	if before, after, err := net.SplitHostPort(rest); err == nil {
		host = before
		port, _ = strconv.ParseUint(after, 10, 32)
	}
	if d.file = rest; hostName.MatchString(host) && 0 < port && port < 1<<16 {
		d.host, d.Address = host, netip.AddrPortFrom(netip.Addr{}, uint16(port))
	}
	return d, nil
}

// parseAddress reads IP or IP:PORT.
func parseAddress(text string, port uint16) (netip.AddrPort, bool) {
	if ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil {
		return netip.AddrPortFrom(ip.Unmap(), port), true
	}
	address, err := netip.ParseAddrPort(text)
	if err != nil || address.Port() == 0 {
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port()), true
}

// readResolvConf passes over a nameserver that is no address, as the C library does.
func readResolvConf(source corefile.Source, path string) (addresses []netip.AddrPort, err error) {
	config, err := plugin.ResolvConf(source, path)
	if err != nil {
		return nil, err
	}
	for _, server := range config.Servers {
		if address, ok := parseAddress(server, 53); ok {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}
