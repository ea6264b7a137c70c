//go:build linux && e2e

package kernel_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/test/internal/upstream"
)

// outside takes eight queries with ndots:5, and inside four.
const outside, inside = "api.example.com", "web.shop"

// buildResolvers returns a program for each C library.
func buildResolvers(tb testing.TB) [][2]string {
	source, err := filepath.Abs("../cluster/libc/resolve.c")
	s := &stage{TB: tb, dir: tb.TempDir()}
	s.must(err)
	s.sh(fmt.Sprintf("gcc -O2 -o glibc '%s' -lresolv; musl-gcc -O2 -static -o musl '%[1]s'", source))
	return [][2]string{{"glibc", filepath.Join(s.dir, "glibc")}, {"musl", filepath.Join(s.dir, "musl")}}
}

// resolveAsAPod writes to the file that only these tests see as /etc/resolv.conf.
func (s *stage) resolveAsAPod() {
	s.must(os.WriteFile("/run/resolv.conf",
		[]byte("search shop.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\nnameserver "+s.v4+"\n"), 0o644))
}

func TestGetaddrinfo(t *testing.T) {
	const lookups = 100
	resolvers := buildResolvers(t)
	for _, p := range []place{onNode(), behindService()} {
		for _, resolver := range resolvers {
			t.Run(p.name+" "+resolver[0], func(t *testing.T) {
				s := newStage(t, p).start()
				s.resolveAsAPod()
				for name, want := range map[string]string{outside: upstream.Address(outside+".", 0).String(), inside: "10.96.1.1"} {
					s.sh(fmt.Sprint(resolver[1], " time ", name, " ", lookups))
					if got := s.sh(resolver[1] + " host " + name); !strings.Contains(got, want) {
						t.Errorf("%s is at %s, not %s", name, got, want)
					}
				}
				s.eventually("most queries answered by the kernel", func() bool { return s.metric("keeldns_kernel_cache_hits_total") > 10*lookups })
			})
		}
	}
}

func BenchmarkGetaddrinfo(b *testing.B) {
	resolvers := buildResolvers(b)
	for _, p := range []place{onNode(), behindService()} {
		for _, tier := range []string{"sockets", "kernel"} {
			b.Run(p.name+"/"+tier, func(b *testing.B) {
				s := newStage(b, p)
				if s.resolveAsAPod(); tier == "kernel" {
					s.start()
				} else {
					s.startWith("")
				}
				for _, resolver := range resolvers {
					for _, name := range []string{outside, inside} {
						b.Run(resolver[0]+"/"+name, func(b *testing.B) {
							took, err := time.ParseDuration((&stage{TB: b}).sh(fmt.Sprint(resolver[1], " time ", name, " ", b.N)))
							if err != nil {
								b.Fatal(err)
							}
							b.ReportMetric(float64(took)/float64(b.N), "ns/op")
						})
					}
				}
			})
		}
	}
}
