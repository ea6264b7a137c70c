// Package docs_test runs the examples in the directives' pages.
//
// Below a page's "## Example" heading, the corefile block is served on loopback with the demo cluster, in a folder that
// holds each "text title=NAME" block, and a tls.crt and tls.key. Its ports are mapped to free ones, and the upstreams
// 192.0.2.53, .54 and .55 to a fake resolver. Each command in the console block must print the lines below it, in any
// order:
//
//	$ dig [+tcp|+tls] [-p PORT] +short NAME [CLASS] TYPE
//	$ dig [+tcp|+tls] [-p PORT] NAME [CLASS] TYPE | grep -o 'status: [A-Z]*'
//	$ curl -s localhost:PORT/PATH [| grep [^]TEXT]
package docs_test

import (
	"cmp"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"hash/fnv"
	"io"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/demo"
	"github.com/keeldns/keeldns/internal/directives"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/server"
	"github.com/keeldns/keeldns/internal/textfile"
)

const loopback = "127.0.0.1"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := textfile.Read(path, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestEachDirectiveIsListed(t *testing.T) {
	page := readPage(t, "corefile.md")
	for _, d := range directives.All() {
		if !strings.Contains(page, "(directives/"+d.Name+".md)") {
			t.Errorf("corefile.md has no link to %s", d.Name)
		}
	}
	for _, name := range directives.Unsupported() {
		if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("corefile.md does not list %s as unsupported", name)
		}
	}
}

var fence = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")

func TestExamples(t *testing.T) {
	var names []string
	for _, d := range directives.All() {
		names = append(names, d.Name)
	}
	for _, path := range must(filepath.Glob("directives/*.md")) {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".md"))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		t.Run(name, func(t *testing.T) {
			_, section, _ := strings.Cut(readPage(t, "directives/"+name+".md"), "\n## Example")
			t.Chdir(t.TempDir())
			e := &example{t: t, ports: map[string]string{}, roots: writeCertificate(t)}
			ran := 0
			for _, block := range fence.FindAllStringSubmatch(section, -1) {
				switch kind, text := block[1], block[2]; {
				case kind == "corefile" && e.corefile == "":
					e.corefile = text
				case kind == "console":
					e.console, ran = e.console+text, ran+strings.Count("\n"+text, "\n$ ")
				case strings.HasPrefix(kind, "text title="):
					writeFile(t, strings.TrimPrefix(kind, "text title="), []byte(text))
				case kind == "corefile":
					t.Fatal("the example has two corefile blocks")
				}
			}
			if !slices.Contains(strings.Fields(e.corefile), name) || ran == 0 {
				t.Fatal("the example needs a corefile block that has the directive, and a console block with a command")
			}
			e.serve()
			e.run()
		})
	}
}

func writeFile(t *testing.T, name string, content []byte) {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func writeCertificate(t *testing.T) *x509.CertPool {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	self := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(loopback)}}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(nil, self, self, key.Public(), key))})
	writeFile(t, "tls.crt", certificate)
	writeFile(t, "tls.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return roots
}

type example struct {
	t                 *testing.T
	corefile, console string
	// ports gives the free port that stands for each of the page's.
	ports map[string]string
	// held keeps those ports from being given out twice, until the server starts.
	held  []io.Closer
	roots *x509.CertPool
}

// listen returns UDP and TCP sockets on one free port.
func listen() (net.PacketConn, net.Listener) {
	for {
		tcp := must(net.Listen("tcp", loopback+":0"))
		if udp, err := net.ListenPacket("udp", tcp.Addr().String()); err == nil {
			return udp, tcp
		}
		tcp.Close()
	}
}

func (e *example) port(written string) string {
	if e.ports[written] == "" {
		udp, tcp := listen()
		e.ports[written], e.held = strconv.Itoa(tcp.Addr().(*net.TCPAddr).Port), append(e.held, udp, tcp)
	}
	return e.ports[written]
}

func (e *example) serve() {
	report := new(corefile.Report)
	blocks := corefile.Parse("example", e.corefile, corefile.System{}, report)
	if problems := report.Problems(); len(problems) > 0 {
		e.t.Fatal(problems)
	}
	var text strings.Builder
	for _, block := range blocks {
		for _, word := range block.Keys {
			key := must(corefile.ParseKey(word))
			port := map[string]string{"dns": "53", "tls": "853"}[key.Scheme]
			if key.HasPort {
				port = strconv.Itoa(int(key.Port))
			}
			fmt.Fprintf(&text, "%s:%s ", strings.TrimSuffix(word, ":"+port), e.port(port))
		}
		text.WriteString("{\nbind " + loopback + "\n")
		for _, d := range block.Directives {
			writeDirective(&text, e.confine(d))
		}
		text.WriteString("}\n")
	}
	for _, socket := range e.held {
		socket.Close()
	}
	writeFile(e.t, "objects/cluster.yaml", demo.Cluster)
	output := logging.NewOutput(e.t.Output())
	e.t.Cleanup(output.Flush)
	s, err := server.Start(server.Options{
		Corefile: "example", Source: corefile.Text{Path: "example", Content: text.String()}, Objects: "objects",
		Quiet: true, Output: output, Budget: budget.For(0), Cores: 1,
	})
	if err != nil {
		e.t.Fatalf("%v, in:\n%s", err, &text)
	}
	e.t.Cleanup(func() {
		hurry := make(chan struct{})
		close(hurry)
		s.Stop(hurry)
	})
}

var (
	httpPorts    = map[string]string{"health": "8080", "ready": "8181", "prometheus": "9153", "pprof": "6053"}
	fakeUpstream = regexp.MustCompile(`^(dns://)?192\.0\.2\.5[345](:53)?$`)
)

// confine keeps a directive on loopback, and fails one that would reach further.
func (e *example) confine(d corefile.Directive) corefile.Directive {
	notifies := func(option corefile.Directive) bool { return option.String() != "to *" }
	switch {
	case httpPorts[d.Name] != "":
		_, port, _ := net.SplitHostPort(strings.Join(d.Args, ""))
		d.Args = []string{loopback + ":" + e.port(cmp.Or(port, httpPorts[d.Name]))}
	case d.Name == "forward":
		for i := 1; i < len(d.Args); i++ {
			if !fakeUpstream.MatchString(d.Args[i]) {
				e.t.Fatalf("%s: an example can forward only to 192.0.2.53, .54 and .55", d)
			}
			d.Args[i] = startResolver(e.t)
		}
	case d.Name == "bind" && !slices.Equal(d.Args, []string{loopback}),
		d.Name == "transfer" && slices.ContainsFunc(d.Block, notifies),
		d.Name == "dnstap" && strings.Contains(d.String(), ":"):
		e.t.Fatalf("%s would leave loopback", d)
	}
	return d
}

func writeDirective(text *strings.Builder, d corefile.Directive) {
	for _, word := range append([]string{d.Name}, d.Args...) {
		if word == "" || strings.ContainsAny(word, " \t\n#") {
			word = `"` + strings.ReplaceAll(word, `"`, `\"`) + `"`
		}
		text.WriteString(word + " ")
	}
	if d.HasBlock {
		text.WriteString("{\n")
		for _, option := range d.Block {
			writeDirective(text, option)
		}
		text.WriteString("}")
	}
	text.WriteString("\n")
}

// startResolver serves a world in which every name under example.com, .org and .net has an address, and no other exists.
func startResolver(t *testing.T) (address string) {
	resolve := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply, question := new(dns.Msg).SetReply(query), query.Question[0]
		name, hash := strings.ToLower(question.Name), fnv.New32a()
		hash.Write([]byte(name))
		if reply.RecursionAvailable = true; !(dnsname.Zones{"example.com.", "example.org.", "example.net."}).Contain(name) {
			reply.Rcode = dns.RcodeNameError
		} else if sum := hash.Sum32(); question.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{must(dns.NewRR(fmt.Sprintf("%s 300 A 198.18.%d.%d", question.Name, byte(sum), byte(sum>>8))))}
		}
		if reply.Answer == nil {
			reply.Ns = []dns.RR{must(dns.NewRR(". 300 SOA ns.example.com. admin.example.com. 1 7200 1800 86400 300"))}
		}
		_ = w.WriteMsg(reply) // The example's command fails without it.
	})
	udp, tcp := listen()
	for _, s := range []*dns.Server{{PacketConn: udp, Handler: resolve}, {Listener: tcp, Handler: resolve}} {
		started := make(chan struct{})
		s.NotifyStartedFunc = func() { close(started) }
		go func() { _ = s.ActivateAndServe() }()
		<-started
		t.Cleanup(func() { _ = s.Shutdown() })
	}
	return tcp.Addr().String()
}

func (e *example) run() {
	for _, step := range strings.Split("\n"+e.console, "\n$ ")[1:] {
		lines := strings.Split(strings.TrimSpace(step), "\n")
		command, filter, _ := strings.Cut(lines[0], " | grep ")
		var got []string
		switch words := strings.Fields(command); {
		case words[0] == "dig" && filter == "" && slices.Contains(words, "+short"):
			for _, rr := range e.dig(words[1:]).Answer {
				got = append(got, strings.TrimPrefix(rr.String(), rr.Header().String()))
			}
		case words[0] == "dig" && filter == "-o 'status: [A-Z]*'":
			got = []string{"status: " + dns.RcodeToString[e.dig(words[1:]).Rcode]}
		case len(words) == 3 && words[0] == "curl" && words[1] == "-s":
			pattern := regexp.MustCompile(strings.Trim(filter, `'"`))
			got = slices.DeleteFunc(e.curl(words[2]), func(line string) bool { return !pattern.MatchString(line) })
		default:
			e.t.Fatalf("cannot run %q", lines[0])
		}
		if want := lines[1:]; !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			e.t.Errorf("$ %s\nprinted %q, want %q", lines[0], got, want)
		}
	}
}

func (e *example) address(port string) string {
	if e.ports[port] == "" {
		e.t.Fatalf("the example serves nothing on port %s", port)
	}
	return loopback + ":" + e.ports[port]
}

func (e *example) dig(words []string) *dns.Msg {
	var (
		client   = dns.Client{Timeout: plugintest.Patience, TLSConfig: &tls.Config{RootCAs: e.roots}}
		query    = new(dns.Msg).SetQuestion("", dns.TypeA).SetEdns0(1232, false)
		question = &query.Question[0]
		port     string
	)
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case word == "+short":
		case word == "+tcp":
			client.Net = "tcp"
		case word == "+tls":
			client.Net, port = "tcp-tls", cmp.Or(port, "853")
		case word == "-p" && i+1 < len(words):
			i++
			port = words[i]
		case dns.StringToType[word] != 0:
			question.Qtype = dns.StringToType[word]
		case dns.StringToClass[word] != 0:
			question.Qclass = dns.StringToClass[word]
		case question.Name == "" && !strings.ContainsAny(word[:1], "+-@"):
			question.Name = dns.Fqdn(word)
		default:
			e.t.Fatalf("dig: unknown argument %q", word)
		}
	}
	reply, _, err := client.Exchange(query, e.address(cmp.Or(port, "53")))
	if err != nil {
		e.t.Fatal(err)
	}
	return reply
}

func (e *example) curl(url string) (lines []string) {
	port, path, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(url, "http://"), "localhost:"), "/")
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: plugintest.Patience}
	response, err := client.Get("http://" + e.address(port) + "/" + path)
	if err != nil {
		e.t.Fatal(err)
	}
	defer response.Body.Close()
	return strings.Split(strings.TrimSpace(string(must(io.ReadAll(response.Body)))), "\n")
}
