//go:build linux

package sandbox

import (
	"os"
	"regexp"
	"strconv"

	"github.com/keeldns/keeldns/test/lab/internal/must"
)

// NodeDatagrams is the kernel's count of the IPv4 datagrams that the node's UDP sockets have received.
func NodeDatagrams() int {
	inDatagrams := regexp.MustCompile(`(?m)^Udp: (\d+)`).FindSubmatch(must.Get(os.ReadFile("/proc/net/snmp")))
	return must.Get(strconv.Atoi(string(inDatagrams[1])))
}
