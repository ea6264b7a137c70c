// Package capability lets one program file serve every security context as a user other than root.
//
// Such a user has only the capabilities that the file carries. Were they marked effective, the kernel would refuse to
// start the program in a container that lacks any one of them. So the image marks them permitted, the container's
// bounding set takes away those that the pod did not ask for, and the program turns on what is left.
package capability

import "encoding/binary"

// The numbers of capabilities(7), which images need on every system that builds them.
const (
	netBindService = 10 // Port 53.
	netAdmin       = 12 // The node agent's addresses and rules, and attaching the kernel cache.
	bpf            = 39 // Loading the kernel cache.
)

// AttributeName is the extended attribute that holds a file's capabilities.
const AttributeName = "security.capability"

// Attribute is the value that permits all that keeldns can use: a struct vfs_cap_data.
func Attribute() []byte {
	const (
		revision2 = 0x02000000 // Without VFS_CAP_FLAGS_EFFECTIVE.
		permitted = 1<<netBindService | 1<<netAdmin | 1<<bpf
	)
	var value []byte
	for _, word := range []uint32{revision2, permitted & (1<<32 - 1), 0, permitted >> 32, 0} {
		value = binary.LittleEndian.AppendUint32(value, word)
	}
	return value
}
