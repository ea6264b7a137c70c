package loopback

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/keeldns/keeldns/test/internal/script"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

// The addresses of the lab's network that a case may name.
const (
	nodeIP = "10.244.0.1"
	podIP  = "10.244.0.2"
	podIP6 = "fd00:244::2"
)

// place is a port of the server (no ip) or of an upstream, as a case writes it.
type place struct {
	ip   string
	port int
}

// mapping turns the addresses and ports of a case into those of loopback, and back.
type mapping struct {
	first      int     // The real port of places[0]; the others follow.
	places     []place // In the order of their first use.
	resolvConf string  // The file that stands for /etc/resolv.conf.
	bindsNode  bool    // Whether 127.0.0.1 stands for the node's address.
}

// real gives the loopback port of a place, and assigns one on first use.
func (m *mapping) real(p place) int {
	i := slices.Index(m.places, p)
	if i < 0 {
		if i = len(m.places); i == blockSize-1 {
			panic("the case names more ports than a block holds")
		}
		m.places = append(m.places, p)
	}
	return m.first + i
}

func (m *mapping) port(written string) string {
	port, err := strconv.ParseUint(written, 10, 16)
	if err != nil {
		return written // The server is meant to refuse it.
	}
	return strconv.Itoa(m.real(place{port: int(port)}))
}

var (
	defaultAddress = regexp.MustCompile(`(?m)^([ \t]*)(health|ready|prometheus|pprof)([ \t]*(?:[{#].*|\r)?)$`)
	loopbackServer = regexp.MustCompile(`(?m)^(nameserver\s+127\.0\.0\.1)(\s|$)`)
	serverPort     = regexp.MustCompile(`(server_port\(\) == ')(\d+)`)
	word           = regexp.MustCompile(`[^\s",{}]+`)
	address        = regexp.MustCompile(`^(\w+://)?([\d.]+)(%[^:]+)?(?::(\d+))?$`)
	hostAndPort    = regexp.MustCompile(`^((?:\w+://)?[^:]*:)(\d+)$`)
	loopbackPort   = regexp.MustCompile(`(127\.0\.0\.1|\[::1\])?:(\d+|\*)`)
)

// replace is ReplaceAllStringFunc with the groups of each match.
func replace(pattern *regexp.Regexp, text string, with func(groups []string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string { return with(pattern.FindStringSubmatch(match)) })
}

// apply rewrites a Corefile, or a file that one names.
func (m *mapping) apply(text string) string {
	text = replace(defaultAddress, text, func(g []string) string {
		defaults := map[string]string{"health": ":8080", "ready": ":8181", "prometheus": "localhost:9153", "pprof": "localhost:6053"}
		return g[1] + g[2] + " " + defaults[g[2]] + g[3]
	})
	text = loopbackServer.ReplaceAllString(text, "$1:53$2")
	text = replace(serverPort, text, func(g []string) string { return g[1] + m.port(g[2]) })
	return word.ReplaceAllStringFunc(text, m.applyToWord)
}

func (m *mapping) applyToWord(word string) string {
	switch word {
	case script.ResolvConf:
		return m.resolvConf
	case nodeIP:
		return "127.0.0.1"
	}
	if g := address.FindStringSubmatch(word); g != nil && slices.Contains(upstream.IPs(), g[2]) {
		scheme, ip, name := g[1], g[2], g[3]
		port, err := strconv.Atoi(g[4])
		if err != nil {
			if port = 53; scheme == "tls://" {
				port = 853
			}
		}
		return fmt.Sprintf("%s127.0.0.1%s:%d", scheme, name, m.real(place{ip, port}))
	}
	if g := hostAndPort.FindStringSubmatch(word); g != nil {
		return g[1] + m.port(g[2])
	}
	return word
}

// applyToFlags also moves the port of the blocks that name none.
func (m *mapping) applyToFlags(flags []string) []string {
	flags = slices.Clone(flags)
	if !slices.Contains(flags, "-dns.port") {
		flags = append(flags, "-dns.port", "53")
	}
	for i := 1; i < len(flags); i++ {
		if flags[i-1] == "-dns.port" {
			flags[i] = m.port(flags[i])
		}
	}
	return flags
}

// restore undoes apply in a log or a page of metrics. A loopback address with any other port is the client's.
func (m *mapping) restore(text string) string {
	return replace(loopbackPort, text, func(g []string) string {
		host, port := g[1], g[2]
		number, _ := strconv.Atoi(port)
		if i := number - m.first; 0 <= i && i < len(m.places) {
			switch p := m.places[i]; {
			case p.ip != "":
				host = p.ip
			case m.bindsNode && host == "127.0.0.1":
				host = nodeIP
			}
			return fmt.Sprint(host, ":", m.places[i].port)
		}
		return map[string]string{"127.0.0.1": podIP, "[::1]": "[" + podIP6 + "]"}[host] + ":" + port
	})
}
