# The test's own namespace is the pod. It reaches the node directly, and a DNS pod through the node and a Service.
ip netns add node
ip netns add dns
ip link add eth0 type veth peer name veth0 netns node
ip -n node link add todns type veth peer name eth0 netns dns

configure() { # NETNS-OPTION DEVICE NETWORK HOST
	ip $1 link set lo up
	ip $1 link set $2 addrgenmode none
	ip $1 addr add 10.244.$3.$4/24 dev $2
	ip $1 addr add fd00:$3::$4/64 dev $2 nodad
	ip $1 addr add fe80::$4/64 dev $2 nodad
	ip $1 link set $2 up
}
configure "" eth0 1 2
configure "-n node" veth0 1 1
configure "-n node" todns 2 1
configure "-n dns" eth0 2 2
ip route add default via 10.244.1.1
ip route add default via fd00:1::1
ip -n dns route add default via 10.244.2.1
ip -n dns route add default via fd00:2::1

ip netns exec node sh -ec 'cd /proc/sys/net; echo 1 > ipv4/ip_forward; echo 1 > ipv6/conf/all/forwarding'
ip netns exec node nft -f - <<RULES
table inet service {
	chain translate {
		type nat hook prerouting priority dstnat;
		ip daddr 10.96.0.10 dnat ip to 10.244.2.2
		ip6 daddr fd00:96::10 dnat ip6 to fd00:2::2
	}
}
RULES
