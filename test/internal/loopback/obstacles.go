package loopback

import (
	"regexp"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/test/internal/casefile"
	"github.com/keeldns/keeldns/test/internal/script"
)

var (
	otherPod      = regexp.MustCompile(`(?m)^(query|first|transfer) .* from=`)
	overIPv6      = regexp.MustCompile(`(?m)^(query|first|transfer) .* v6\b`)
	ownEndpoints  = regexp.MustCompile(`IN NS kube-dns\.|addresses: \[10\.244\.0\.1\]`)
	clientsPod    = regexp.MustCompile(`@kubernetes|kubernetes/client-`)
	apiServer     = regexp.MustCompile(`(?m)^\s*(kubeconfig|endpoint) `)
	nodeInterface = regexp.MustCompile(`veth0|fd00:244::1\b`)
	nodeAddress   = regexp.MustCompile(`(?m)^\s*(bind|source_address) 10\.244\.0\.1\b`)
	tlsUpstream   = regexp.MustCompile(`forward .*tls://`)
	onLoopback    = regexp.MustCompile(`^(\w+://)?127\.0\.0\.1(%[^:]+)?:\d+$`)
)

// Obstacle says why a case can run only in the lab. It is empty for one that runs on this host's loopback.
func (h *Host) Obstacle(c *casefile.Case) string {
	files, steps := filesOf(c), c.Script()
	switch {
	case otherPod.MatchString(steps):
		return "asks from several pod addresses"
	case clientsPod.MatchString(files):
		return "has the server find the asking Pod by its address"
	case ownEndpoints.MatchString(files + steps):
		return "has the server find its own address among the endpoints"
	case apiServer.MatchString(files):
		return "names an API server"
	case nodeInterface.MatchString(files), nodeAddress.MatchString(files) && strings.Contains(files, "127.0.0.1"):
		return "tells the node's addresses or interfaces from loopback"
	case leavesLoopback(c):
		return "sends to an address that cannot be mapped"
	case !h.hasIPv6 && overIPv6.MatchString(steps):
		return "asks over IPv6, and this host has no ::1"
	case !h.readsCertFile && tlsUpstream.MatchString(files) && !c.Uses("certificate"):
		return "trusts the upstream through SSL_CERT_FILE, which Go ignores on this system"
	}
	return ""
}

func filesOf(c *casefile.Case) string {
	var text strings.Builder
	for _, file := range c.Files {
		text.WriteString(file.Text)
	}
	return text.String()
}

// leavesLoopback tells whether, once mapped, the case still names a destination that is not one of its own ports or files.
func leavesLoopback(c *casefile.Case) bool {
	m := mapping{resolvConf: script.ResolvConf}
	for line := range strings.Lines(m.apply(filesOf(c))) {
		for _, destination := range destinations(line) {
			_, err := c.File(destination)
			if err != nil && destination != script.ResolvConf && destination != "*" && !onLoopback.MatchString(destination) {
				return true
			}
		}
	}
	return false
}

// destinations lists where a line of a Corefile or resolv.conf has the server send packets.
func destinations(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	words := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(line, `"`, "")), func(w string) bool { return w == "{" })
	if len(words) < 2 {
		return nil
	}
	switch words[0] {
	case "forward":
		return words[2:]
	case "nameserver", "resolver", "to":
		return words[1:]
	case "dnstap":
		return slices.DeleteFunc(words, func(w string) bool { return !strings.HasPrefix(w, "tcp://") && !strings.HasPrefix(w, "tls://") })
	}
	return nil
}
