package apiserver

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	core "k8s.io/api/core/v1"
	discovery "k8s.io/api/discovery/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/keeldns/keeldns/internal/cluster"
)

// encodable is an object of k8s.io/api, whose encoders are the oracle for our decoders.
type encodable interface{ Marshal() ([]byte, error) }

func mustHave[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encodeObject(object encodable, protobuf bool) []byte {
	if !protobuf {
		return mustHave(json.Marshal(object))
	}
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Any"}, Raw: mustHave(object.Marshal())}
	return append([]byte(envelopeMagic), mustHave(envelope.Marshal())...)
}

func encodeEvent(eventType string, object encodable, protobuf bool) []byte {
	event := &meta.WatchEvent{Type: eventType, Object: runtime.RawExtension{Raw: encodeObject(object, protobuf)}}
	if !protobuf {
		return append(mustHave(json.Marshal(event)), '\n')
	}
	frame := mustHave(event.Marshal())
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
}

func bothEncodings(t *testing.T, test func(t *testing.T, protobuf bool)) {
	t.Run("protobuf", func(t *testing.T) { test(t, true) })
	t.Run("JSON", func(t *testing.T) { test(t, false) })
}

func decodeEvent(kind cluster.Kind, object encodable, protobuf bool) (*item, error) {
	it := &item{Object: cluster.Object{Kind: kind}}
	_, err := newDecoder(bytes.NewReader(encodeEvent(added, object, protobuf)), protobuf).event(it)
	slices.SortFunc(it.Labels, func(a, b cluster.Label) int { return strings.Compare(a.Key, b.Key) })
	return it, err
}

var sameItem = cmp.Options{cmp.AllowUnexported(item{}), cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{})}

var (
	ip       = netip.MustParseAddr
	metadata = meta.ObjectMeta{
		Name: "web", Namespace: "shop", ResourceVersion: "7", UID: "1", Labels: map[string]string{"app": "web"},
		Annotations: map[string]string{"other": "x", triggerAnnotation: "then"},
	}
	fullService = &core.Service{
		ObjectMeta: metadata,
		Spec: core.ServiceSpec{
			Type: core.ServiceTypeLoadBalancer, ClusterIP: "10.96.0.1", ClusterIPs: []string{"10.96.0.1", "fd00::1"},
			ExternalIPs: []string{"203.0.113.1"}, ExternalName: "left.over", Selector: map[string]string{"a": "b"},
			Ports: []core.ServicePort{{Name: "dns", Protocol: "UDP", Port: 53, NodePort: 30053}},
		},
		Status: core.ServiceStatus{LoadBalancer: core.LoadBalancerStatus{
			Ingress: []core.LoadBalancerIngress{{IP: "203.0.113.2", Hostname: "both.example.net"}, {Hostname: "lb.example.net"}},
		}},
	}
	fullSlice = &discovery.EndpointSlice{
		ObjectMeta: metadata, AddressType: discovery.AddressTypeIPv4,
		Ports: []discovery.EndpointPort{{Name: new("http"), Protocol: new(core.ProtocolTCP), Port: new(int32(80))}, {}},
		Endpoints: []discovery.Endpoint{
			{Addresses: []string{"10.0.0.1"}, Hostname: new("a"), Zone: new("north"), TargetRef: &core.ObjectReference{Name: "pod", Kind: "Pod"}},
			{Addresses: []string{"10.0.0.2"}, Conditions: discovery.EndpointConditions{Ready: new(false), Serving: new(true)}},
			{Addresses: []string{"10.0.0.3"}, Conditions: discovery.EndpointConditions{Ready: new(true)}, NodeName: new("node")},
		},
	}
	fullPod = &core.Pod{ObjectMeta: metadata, Status: core.PodStatus{
		HostIP: "192.168.0.1", PodIP: "10.0.0.1", PodIPs: []core.PodIP{{IP: "10.0.0.1"}, {IP: "fd00::1"}},
	}}
)

func TestFields(t *testing.T) {
	for name, c := range map[string]struct {
		object encodable
		want   cluster.Object
	}{
		"Namespace": {&core.Namespace{ObjectMeta: metadata}, cluster.Object{Kind: cluster.Namespaces}},
		"Service": {fullService, cluster.Object{
			Kind: cluster.Services, Addresses: []netip.Addr{ip("10.96.0.1"), ip("fd00::1")},
			Ports:    []cluster.Port{{Name: "dns", Protocol: "UDP", Number: 53}},
			External: []cluster.Host{{Address: ip("203.0.113.1")}, {Address: ip("203.0.113.2")}, {Alias: "lb.example.net"}},
		}},
		"EndpointSlice": {fullSlice, cluster.Object{
			Kind: cluster.EndpointSlices, Ports: []cluster.Port{{Name: "http", Protocol: "TCP", Number: 80}, {Protocol: "TCP"}},
			Endpoints: []cluster.Endpoint{
				{Host: cluster.Host{Address: ip("10.0.0.1")}, Hostname: "a", Zone: "north", Pod: "pod"},
				{Host: cluster.Host{Address: ip("10.0.0.3")}},
			},
		}},
		"Pod": {fullPod, cluster.Object{Kind: cluster.Pods, Addresses: []netip.Addr{ip("10.0.0.1"), ip("fd00::1")}}},
	} {
		t.Run(name, func(t *testing.T) {
			want := &item{Object: c.want, version: "7", triggered: "then"}
			want.Name, want.Namespace, want.Labels = "web", "shop", []cluster.Label{{Key: "app", Value: "web"}}
			bothEncodings(t, func(t *testing.T, protobuf bool) {
				got, err := decodeEvent(c.want.Kind, c.object, protobuf)
				if diff := cmp.Diff(want, got, sameItem); err != nil || diff != "" {
					t.Error(err, diff)
				}
			})
		})
	}
}

func drawObject(t *rapid.T) (cluster.Kind, encodable) {
	word, address := rapid.SampledFrom([]string{"", "a", "b.c"}), rapid.SampledFrom([]string{"", "10.0.0.1", "010.0.0.2", "fd00::1", "x.y"})
	addresses, number := rapid.SliceOfN(address, 0, 3), rapid.Int32Range(-1, 65536)
	m := meta.ObjectMeta{Name: word.Draw(t, "name"), Labels: rapid.MapOfN(word, word, 0, 2).Draw(t, "labels")}
	if rapid.Bool().Draw(t, "terminating") {
		m.DeletionTimestamp = new(meta.Unix(1e9, 0))
	}
	switch rapid.IntRange(0, 2).Draw(t, "kind") {
	case 0:
		service := &core.Service{ObjectMeta: m, Spec: core.ServiceSpec{
			Type:      rapid.SampledFrom([]core.ServiceType{"ClusterIP", "NodePort", "ExternalName"}).Draw(t, "type"),
			ClusterIP: rapid.OneOf(address, rapid.Just("None")).Draw(t, "ip"), ClusterIPs: addresses.Draw(t, "ips"),
			ExternalName: word.Draw(t, "target"), ExternalIPs: addresses.Draw(t, "external"),
			Ports: []core.ServicePort{{Name: word.Draw(t, "port"), Port: number.Draw(t, "number")}},
		}}
		service.Status.LoadBalancer.Ingress = []core.LoadBalancerIngress{{IP: address.Draw(t, "lb"), Hostname: word.Draw(t, "lb name")}}
		return cluster.Services, service
	case 1:
		return cluster.Pods, &core.Pod{ObjectMeta: m, Status: core.PodStatus{PodIP: address.Draw(t, "ip"), PodIPs: []core.PodIP{{IP: address.Draw(t, "ips")}}}}
	}
	slice := &discovery.EndpointSlice{
		ObjectMeta: m, AddressType: rapid.SampledFrom([]discovery.AddressType{"IPv4", "FQDN"}).Draw(t, "type"),
		Ports: []discovery.EndpointPort{{Name: rapid.Ptr(word, true).Draw(t, "port"), Port: rapid.Ptr(number, true).Draw(t, "number")}},
	}
	for range rapid.IntRange(0, 3).Draw(t, "endpoints") {
		slice.Endpoints = append(slice.Endpoints, discovery.Endpoint{
			Addresses: addresses.Draw(t, "addresses"), Hostname: rapid.Ptr(word, true).Draw(t, "hostname"), Zone: rapid.Ptr(word, true).Draw(t, "zone"),
			Conditions: discovery.EndpointConditions{Ready: rapid.Ptr(rapid.Bool(), true).Draw(t, "ready"), Serving: new(false)},
		})
	}
	return cluster.EndpointSlices, slice
}

func encodingsAgree(t *rapid.T) {
	kind, object := drawObject(t)
	fromProtobuf, err := decodeEvent(kind, object, true)
	fromJSON, jsonErr := decodeEvent(kind, object, false)
	if diff := cmp.Diff(fromJSON, fromProtobuf, sameItem); err != nil || jsonErr != nil || diff != "" {
		t.Fatal(err, jsonErr, diff)
	}
}

func TestEncodingsAgree(t *testing.T) { rapid.Check(t, encodingsAgree) }

func FuzzEncodingsAgree(f *testing.F) {
	f.Add(bytes.Repeat([]byte{1, 200, 37}, 200))
	f.Fuzz(rapid.MakeFuzz(encodingsAgree))
}

func TestACutResponseIsNeverTakenForAWholeOne(t *testing.T) {
	bothEncodings(t, func(t *testing.T, protobuf bool) {
		event := bytes.TrimSuffix(encodeEvent(added, fullService, protobuf), []byte("\n"))
		for size := 1; size < len(event); size++ {
			if _, err := newDecoder(bytes.NewReader(event[:size]), protobuf).event(new(item)); err == nil || errors.Is(err, io.EOF) {
				t.Fatalf("an event cut to %d bytes gave %v", size, err)
			}
		}
		list := encodeObject(&core.ServiceList{ListMeta: meta.ListMeta{ResourceVersion: "9"}, Items: []core.Service{*fullService, *fullService}}, protobuf)
		for size := range len(list) + 1 {
			count := 0
			page, err := newDecoder(bytes.NewReader(list[:size]), protobuf).list(new(item), func() { count++ })
			if whole := count == 2 && page.ResourceVersion == "9"; err == nil && !whole || size == len(list) && err != nil {
				t.Fatalf("a list cut to %d bytes gave %d items and %v", size, count, err)
			}
		}
	})
}

func TestAnObjectPastTheLimitIsRefused(t *testing.T) {
	for protobuf, text := range map[bool]string{true: "\x7f\x00\x00\x00", false: `"` + strings.Repeat("x", maxObject)} {
		if _, err := newDecoder(strings.NewReader(text), protobuf).event(new(item)); !errors.Is(err, errTooLarge) {
			t.Errorf("protobuf %t: got %v", protobuf, err)
		}
	}
}

func TestListingAgainMakesNoGarbage(t *testing.T) {
	for kind, object := range map[cluster.Kind]encodable{cluster.Services: fullService, cluster.EndpointSlices: fullSlice, cluster.Pods: fullPod} {
		store, it := cluster.NewStore(cluster.Scope{Endpoints: true, Pods: true, PodLabels: true}), &item{Object: cluster.Object{Kind: kind}}
		events := newDecoder(bytes.NewReader(bytes.Repeat(encodeEvent(added, object, true), 20)), true)
		allocations := testing.AllocsPerRun(10, func() {
			mustHave(events.event(it))
			store.Put(&it.Object)
		})
		if allocations > 0 {
			t.Errorf("%v allocations for each %s", allocations, kind)
		}
	}
}

func FuzzDecoders(f *testing.F) {
	for _, protobuf := range []bool{true, false} {
		f.Add(encodeEvent(added, fullService, protobuf), uint8(cluster.Services), protobuf)
		f.Add(encodeEvent(modified, fullSlice, protobuf), uint8(cluster.EndpointSlices), protobuf)
		f.Add(encodeEvent(failed, &meta.Status{Code: 410}, protobuf), uint8(cluster.Pods), protobuf)
		f.Add(encodeObject(&core.PodList{Items: []core.Pod{*fullPod}}, protobuf), uint8(cluster.Pods), protobuf)
	}
	f.Fuzz(func(t *testing.T, response []byte, kind uint8, protobuf bool) {
		store := cluster.NewStore(cluster.Scope{Endpoints: true, Pods: true, Imports: true})
		it := &item{Object: cluster.Object{Kind: cluster.Kind(kind) % (cluster.ServiceImports + 1)}}
		put := func() {
			store.Put(&it.Object)
			changes := store.Changes()
			if store.Put(&it.Object); store.Changes() != changes {
				t.Errorf("the second copy of %+v was a change", it)
			}
		}
		_, _ = newDecoder(bytes.NewReader(response), protobuf).list(it, put)
		if _, err := newDecoder(bytes.NewReader(response), protobuf).event(it); err == nil {
			put()
		}
	})
}

func BenchmarkEndpointSliceEvent(b *testing.B) {
	slice := fullSlice.DeepCopy()
	slice.Labels[cluster.ServiceLabel], slice.Endpoints = "web", nil
	for address := ip("10.0.0.1"); len(slice.Endpoints) < 15; address = address.Next() {
		slice.Endpoints = append(slice.Endpoints, discovery.Endpoint{Addresses: []string{address.String()}, TargetRef: &core.ObjectReference{Name: "pod"}})
	}
	stream := encodeEvent(modified, slice, true)
	slice.Endpoints[0].Addresses[0] = "10.0.1.1"
	stream = append(stream, encodeEvent(modified, slice, true)...)
	store, it := cluster.NewStore(cluster.Scope{Endpoints: true}), &item{Object: cluster.Object{Kind: cluster.EndpointSlices}}
	source := bytes.NewReader(nil)
	events := newDecoder(source, true)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := events.event(it); err != nil {
			source.Reset(stream)
			mustHave(events.event(it))
		}
		store.Put(&it.Object)
	}
}
