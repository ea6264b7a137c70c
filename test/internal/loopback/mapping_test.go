package loopback

import (
	"testing"

	"github.com/keeldns/keeldns/test/internal/casefile"
)

func TestApply(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"block keys":      {"a.test:53, dns://.:1053 b.test:53{", "a.test:100, dns://.:101 b.test:100{"},
		"upstreams":       {`forward . "10.250.0.53" 10.250.0.53:53 tls://10.250.0.53`, `forward . "127.0.0.1:100" 127.0.0.1:100 tls://127.0.0.1:101`},
		"TLS server name": {"tls://10.250.0.54%a.test:853", "tls://127.0.0.1%a.test:100"},
		"default ports":   {"  health {\r\n  ready\r\n", "  health :100 {\r\n  ready :101\r\n"},
		"resolv.conf":     {"forward . /etc/resolv.conf", "forward . /case/resolv.conf"},
		"name servers":    {"nameserver 10.250.0.55\nnameserver 127.0.0.1\n", "nameserver 127.0.0.1:100\nnameserver 127.0.0.1:101\n"},
		"records stay":    {"2001:db8::53 a.test\n10.244.0.10 b.test", "2001:db8::53 a.test\n10.244.0.10 b.test"},
		"bad port stays":  {".:99999", ".:99999"},
	} {
		t.Run(name, func(t *testing.T) {
			m := mapping{first: 100, resolvConf: "/case/resolv.conf"}
			if got := m.apply(test.text); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestRestore(t *testing.T) {
	m := mapping{first: 20000}
	m.apply(".:53 10.250.0.54")
	const text = `dns://:20000 to="127.0.0.1:20001" 127.0.0.1:40000 [::1]:40001 Corefile:5`
	const want = `dns://:53 to="10.250.0.54:53" 10.244.0.2:40000 [fd00:244::2]:40001 Corefile:5`
	if got := m.restore(text); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestObstacle(t *testing.T) {
	const unmapped = "sends to an address that cannot be mapped"
	for name, test := range map[string]struct{ corefile, step, want string }{
		"known upstream":   {"forward . 10.250.0.53 /etc/resolv.conf {", "start", ""},
		"unknown upstream": {"forward . 192.0.2.1", "start", unmapped},
		"variable":         {"forward . {$UPSTREAM}", "start", unmapped},
		"host's port 53":   {"forward . 127.0.0.1", "start", unmapped},
		"name server":      {"nameserver 192.0.2.1", "start", unmapped},
		"notified client":  {"to 10.244.0.10", "start", unmapped},
		"remote sink":      {"dnstap tcp://192.0.2.1:6000 full", "start", unmapped},
		"other pod":        {"whoami", "query A a.test from=10.244.0.9", "asks from several pod addresses"},
		"API server":       {"kubeconfig x", "start", "names an API server"},
	} {
		t.Run(name, func(t *testing.T) {
			c := &casefile.Case{Files: []casefile.File{{Name: "Corefile", Text: test.corefile}}, Steps: []casefile.Step{{Line: test.step}}}
			if got := new(Host).Obstacle(c); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
