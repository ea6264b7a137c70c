package survey

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Server is a DNS program.
type Server string

// The servers.
const (
	Keeldns   Server = "keeldns"
	CoreDNS   Server = "coredns"
	NodeCache Server = "node-cache"
	Unknown   Server = "unknown"
)

// Program is the DNS server in a pod's spec.
type Program struct {
	Container *corev1.Container
	// Server goes by the image's name and the flags. kubeadm calls any image coredns, so only Keeldns is certain.
	Server Server
	// Agent says that it serves its own node, at LocalIPs.
	Agent    bool
	LocalIPs []netip.Addr
}

// ProgramOf picks the server out from among a pod's sidecars.
func ProgramOf(spec *corev1.PodSpec) Program {
	p := Program{Container: new(corev1.Container), Server: Unknown}
	for i := range spec.Containers {
		candidate := Program{Container: &spec.Containers[i]}
		if candidate.Server = candidate.guessServer(); i == 0 || p.Server == Unknown && candidate.Server != Unknown {
			p = candidate
		}
	}
	addresses, _ := p.Flag("localip")
	for text := range strings.SplitSeq(addresses, ",") {
		if address, err := netip.ParseAddr(strings.TrimSpace(text)); err == nil {
			p.LocalIPs = append(p.LocalIPs, address)
		}
	}
	_, cleans := p.Flag("cleanup")
	p.Agent = addresses != "" && !cleans
	return p
}

func (p Program) guessServer() Server {
	image, _, _ := strings.Cut(p.Container.Image, "@")
	name := path.Base(image)
	ownFlag := slices.ContainsFunc([]string{"state-dir", "kernel-cache", "fallbacksvc"}, func(flag string) bool {
		_, set := p.Flag(flag)
		return set
	})
	switch {
	case ownFlag || strings.Contains(name, "keeldns"):
		return Keeldns
	case strings.Contains(name, "node-cache"):
		return NodeCache
	case strings.Contains(name, "coredns"):
		return CoreDNS
	}
	return Unknown
}

// Flag gives the last value of a flag, in any of the four ways to write it. That of a boolean means nothing.
func (p Program) Flag(name string) (value string, set bool) {
	words := slices.Concat(p.Container.Command, p.Container.Args)
	for i, word := range words {
		flag, rest, joined := strings.Cut(word, "=")
		if flag != "-"+name && flag != "--"+name {
			continue
		}
		if value, set = rest, true; !joined && i+1 < len(words) {
			value = words[i+1]
		}
	}
	return value, set
}

// corefilePaths are where the program looks for its Corefile, in turn.
func (p Program) corefilePaths() []string {
	conf, _ := p.Flag("conf")
	paths := []string{cmp.Or(conf, "Corefile")}
	if p.Agent {
		base, _ := p.Flag("basecorefile")
		paths = []string{cmp.Or(base, "/etc/coredns/Corefile.base"), cmp.Or(conf, "/etc/Corefile")}
	}
	for i, name := range paths {
		if paths[i] = path.Clean(name); !path.IsAbs(name) {
			paths[i] = path.Join("/", p.Container.WorkingDir, name)
		}
	}
	return paths
}
