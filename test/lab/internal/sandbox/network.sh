# Runs as process 1's child in new mount, network and PID namespaces.
mount --make-rprivate /
mount -t proc proc /proc
mount -t tmpfs tmpfs /run
mkdir -p /run/lab /run/netns
echo 'nameserver 10.250.0.53' > /run/lab/resolv.conf
# Where /etc/resolv.conf is a link into /run, as under systemd-resolved, its target has just been hidden.
target=$(readlink -m /etc/resolv.conf)
case $target in /run/*) mkdir -p "${target%/*}" && touch "$target" ;; esac
mount --bind /run/lab/resolv.conf /etc/resolv.conf
ip link set lo up

ip netns add pod
ip link add veth0 type veth peer name eth0 netns pod
ip addr add 10.244.0.1/30 dev veth0
ip addr add fd00:244::1/64 dev veth0 nodad
ip link set veth0 up
ip route add 10.244.0.0/24 via 10.244.0.2
ip -n pod link set lo up
ip -n pod addr add 10.244.0.2/30 dev eth0
ip -n pod addr add fd00:244::2/64 dev eth0 nodad
ip -n pod link set eth0 up
ip -n pod route add default via 10.244.0.1
for net in 4/30 8/29 16/28 32/27 64/26 128/25; do ip -n pod route add local 10.244.0.$net dev lo; done

ip netns add outside
ip link add uplink type veth peer name eth0 netns outside
ip addr add 10.250.0.1/24 dev uplink
ip link set uplink up
for host in 53 54 55; do ip -n outside addr add 10.250.0.$host/24 dev eth0; done
ip -n outside link set eth0 up
ip -n outside link set lo up
ip -n outside route add default via 10.250.0.1
