package inspect

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// admit lets in root, who could read the queries off the wire anyway, and perhaps the server's own user.
func admit(local, remote netip.AddrPort, rootOnly bool) error {
	user, err := ownerOf(remote, local)
	if errors.Is(err, errNoSocket) { // The list skips lines while it changes.
		user, err = ownerOf(remote, local)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the server cannot tell which user is asking: %w", err)
	case user == 0, !rootOnly && user == os.Geteuid(), isOutsider(user):
		return nil
	case rootOnly:
		return fmt.Errorf("the server lets only root look into it, and not user %d", user)
	}
	return fmt.Errorf("the server lets only root and user %d look into it, and not user %d", os.Geteuid(), user)
}

var errNoSocket = errors.New("/proc/net/tcp does not list the connection")

// ownerOf finds the user of a connected IPv4 socket in this network namespace. One that is closing shows as root's.
func ownerOf(local, remote netip.AddrPort) (user int, err error) {
	const established, userField = "01", 7
	list, err := os.Open("/proc/self/net/tcp")
	if err != nil {
		return 0, err
	}
	defer list.Close()
	wanted := fmt.Appendf(nil, ": %s %s %s ", procAddress(local), procAddress(remote), established)
	for lines := bufio.NewScanner(list); lines.Scan(); {
		if !bytes.Contains(lines.Bytes(), wanted) {
			continue
		}
		if fields := strings.Fields(lines.Text()); len(fields) > userField {
			return strconv.Atoi(fields[userField])
		}
	}
	return 0, errNoSocket
}

func procAddress(a netip.AddrPort) string {
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(a.Addr().Unmap().AsSlice()), a.Port())
}

// isOutsider reports whether the user is how the container runtime looks from a pod with a user namespace of its own.
// Such a pod cannot be on the host's network.
func isOutsider(user int) bool {
	overflow, _ := os.ReadFile("/proc/sys/kernel/overflowuid") // Without these files there are no user namespaces.
	mapping, _ := os.ReadFile("/proc/self/uid_map")
	ranges := strings.Fields(string(mapping))
	return strconv.Itoa(user) == strings.TrimSpace(string(overflow)) && len(ranges) > 1 && ranges[1] != "0"
}
