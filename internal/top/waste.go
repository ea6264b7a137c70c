package top

import (
	"strings"

	"github.com/keeldns/keeldns/internal/dnsname"
)

// searchPath tells a name that a resolver has made up from one that an application has asked for.
type searchPath struct {
	domain     string
	hostSearch []string
	// namespaces are those that are known. There may be more.
	namespaces map[string]bool
	// endings are the last labels, such as com, of the dotted names that are known to be searched for.
	endings map[string]bool
}

// stem is for a name that does not exist. If the name looks like a step along the search path of a pod in the given
// namespace, which may be unknown, it returns what the application wrote. A name that could be a Service's is not one.
func (s searchPath) stem(name, namespace string) (stem string, wasted bool) {
	if front, ok := labelsBefore(name, "svc."+s.domain); ok {
		short, last := dnsname.CutLast(front)
		switch own := last == namespace || namespace == "" && s.namespaces[last]; {
		case short == "":
			return front, true
		case own:
			return short, !namesService(short)
		case s.namespaces[last]:
			return "", false
		case s.endings[last]:
			return front, true
		}
		// The last label may be the namespace of a client that is not known.
		_, ending := dnsname.CutLast(short)
		return short, namespace == "" && !namesService(short) && s.endings[ending]
	}
	if front, ok := labelsBefore(name, s.domain); ok {
		return front, !strings.HasSuffix(front, ".pod")
	}
	for _, domain := range s.hostSearch {
		if front, ok := labelsBefore(name, domain); ok {
			return front, strings.Contains(front, ".")
		}
	}
	return "", false
}

// labelsBefore is for a name below the domain.
func labelsBefore(name, domain string) (labels string, ok bool) {
	if name == domain || !dnsname.Under(name, domain) {
		return "", false
	}
	return dnsname.Relative(name, domain), true
}

// namesService reports whether the labels before a namespace are SERVICE, or _PORT._PROTOCOL.SERVICE.
func namesService(labels string) bool {
	dots := strings.Count(labels, ".")
	return dots == 0 || dots == 2 && labels[0] == '_'
}
