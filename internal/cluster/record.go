package cluster

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
)

// A record is a row of fields, each a varint length and that many bytes. A list is a field that holds such a row.
// Snapshots hold records as they are, so a change here needs a new snapshot version.
//
//	Namespace      key
//	Service        key, type, external name, [address], [port], [host]
//	EndpointSlice  key, Service's key, ServiceImport's key, source cluster, [port], [endpoint]
//	Pod            key, terminating, [address], [label key, label value]
//
//	port           name, protocol, number
//	host           address; if that is empty, alias
//	endpoint       host, hostname, zone

// fields reads a record. Past its end, or in a malformed one, all fields are empty.
type fields string

func (f *fields) next() string {
	rest, size := string(*f), 0
	for i := 0; i < len(rest) && i < 4; i++ {
		if size |= int(rest[i]&0x7f) << (7 * i); rest[i] >= 0x80 {
			continue
		}
		if end := i + 1 + size; end <= len(rest) {
			*f = fields(rest[end:])
			return rest[i+1 : end]
		}
		break
	}
	*f = ""
	return ""
}

func (f *fields) number() (n uint16) {
	for _, b := range []byte(f.next()) {
		n = n<<8 | uint16(b)
	}
	return n
}

func (f *fields) address() netip.Addr {
	bytes := f.next()
	if len(bytes) == 4 { // By far the most common, and worth sparing the copy.
		return netip.AddrFrom4([4]byte{bytes[0], bytes[1], bytes[2], bytes[3]})
	}
	address, _ := netip.AddrFromSlice([]byte(bytes))
	return address
}

func (f *fields) host() Host {
	if address := f.address(); address.IsValid() {
		return Host{Address: address}
	}
	return Host{Alias: f.next()}
}

func (f *fields) endpoint() Endpoint {
	return Endpoint{Host: f.host(), Hostname: f.next(), Zone: f.next()}
}

// packer writes records, into a buffer that it uses again.
type packer struct {
	scope  Scope
	record []byte
}

// pack returns o's record, which is valid until the next call, or nil if DNS has no use for o.
func (p *packer) pack(o *Object) []byte {
	if o.Name == "" {
		return nil
	}
	p.record = p.record[:0]
	p.key(o.Name, o.Namespace)
	switch o.Kind {
	case Services, ServiceImports:
		p.number(uint16(o.Type))
		p.lower(o.ExternalName)
		p.addresses(o.Addresses)
		p.ports(o.Ports)
		p.list(func() {
			for _, host := range o.External {
				p.host(host)
			}
		})
	case EndpointSlices:
		if !p.slice(o) {
			return nil
		}
	case Pods:
		if len(o.Addresses) == 0 {
			return nil
		}
		p.pod(o)
	}
	return p.record
}

// keyOf returns the key of o, which is valid until the next call.
func (p *packer) keyOf(o *Object) []byte {
	p.record = appendKey(p.record[:0], o.Name, o.Namespace)
	return p.record
}

func (p *packer) slice(o *Object) (useful bool) {
	var service, imported, cluster string
	if p.scope.Endpoints {
		service = o.Label(ServiceLabel)
	}
	if p.scope.Imports {
		imported, cluster = o.Label(ImportLabel), o.Label(ClusterLabel)
	}
	p.key(service, o.Namespace)
	p.key(imported, o.Namespace)
	p.lower(cluster)
	p.ports(o.Ports)
	p.list(func() {
		for _, endpoint := range o.Endpoints {
			if endpoint.Hostname == "" && p.scope.PodNames && isLabel(endpoint.Pod) {
				endpoint.Hostname = endpoint.Pod
			}
			if !p.scope.Zones {
				endpoint.Zone = ""
			}
			p.host(endpoint.Host)
			p.lower(endpoint.Hostname)
			p.lower(endpoint.Zone)
		}
	})
	return len(o.Endpoints) > 0 && (service != "" || imported != "")
}

func isLabel(name string) bool { return len(name) <= 63 && !strings.Contains(name, ".") }

func (p *packer) pod(o *Object) {
	if o.Terminating {
		p.number(1)
	} else {
		p.number(0)
	}
	p.addresses(o.Addresses)
	p.list(func() {
		if !p.scope.PodLabels {
			return
		}
		// In order, so that the same Pod always gives the same record.
		slices.SortFunc(o.Labels, func(a, b Label) int { return strings.Compare(a.Key, b.Key) })
		for _, label := range o.Labels {
			p.text(label.Key)
			p.text(label.Value)
		}
	})
}

func (p *packer) key(name, namespace string) {
	p.list(func() { p.record = appendKey(p.record, name, namespace) })
}

func appendKey(key []byte, name, namespace string) []byte {
	if key = append(key, name...); name != "" && namespace != "" {
		key = append(append(key, '.'), namespace...)
	}
	return key
}

func (p *packer) addresses(addresses []netip.Addr) {
	p.list(func() {
		for _, address := range addresses {
			p.address(address)
		}
	})
}

func (p *packer) ports(ports []Port) {
	p.list(func() {
		for _, port := range ports {
			p.lower(port.Name)
			p.lower(port.Protocol)
			p.number(port.Number)
		}
	})
}

func (p *packer) host(host Host) {
	if p.address(host.Address); !host.Address.IsValid() {
		p.lower(host.Alias)
	}
}

func (p *packer) address(address netip.Addr) {
	bytes, size := address.As16(), address.BitLen()/8
	p.record = append(append(p.record, byte(size)), bytes[len(bytes)-size:]...)
}

func (p *packer) number(n uint16) { p.record = binary.BigEndian.AppendUint16(append(p.record, 2), n) }

func (p *packer) text(text string) {
	p.record = append(binary.AppendUvarint(p.record, uint64(len(text))), text...)
}

// lower writes text as it is spelled in a query.
func (p *packer) lower(text string) {
	p.text(text)
	for i := len(p.record) - len(text); i < len(p.record); i++ {
		if p.record[i]-'A' <= 'Z'-'A' {
			p.record[i] += 'a' - 'A'
		}
	}
}

// list makes one field of all that fill writes.
func (p *packer) list(fill func()) {
	start := len(p.record)
	fill()
	var size [binary.MaxVarintLen64]byte
	p.record = slices.Insert(p.record, start, binary.AppendUvarint(size[:0], uint64(len(p.record)-start))...)
}
