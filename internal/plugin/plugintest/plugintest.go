// Package plugintest runs directives in a test as the server would, reply table included, but without sockets.
package plugintest

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/config"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/task"
)

// Patience is how long a test waits for something that must happen. It is no measure of speed.
const Patience = 30 * time.Second

// Stub returns a directive that takes no arguments and answers everything with h.
func Stub(name string, h pipeline.HandlerFunc) plugin.Directive {
	return plugin.Directive{Name: name, Parse: func(*plugin.Setup) plugin.Builder {
		return func(*plugin.Env, pipeline.Handler) (pipeline.Handler, error) { return h, nil }
	}}
}

func load(text string, directives []plugin.Directive) (*config.Config, *corefile.Report) {
	return config.Loader{Directives: directives, Source: corefile.System{}, Port: 53}.Load("Corefile", text)
}

// Problems returns the errors and warnings for a Corefile, one to a line.
func Problems(text string, directives ...plugin.Directive) string {
	_, report := load(text, directives)
	var lines []string
	for _, p := range report.Problems() {
		if p.Warning {
			lines = append(lines, "warning: "+p.String())
		} else {
			lines = append(lines, p.String())
		}
	}
	return strings.Join(lines, "\n")
}

// Server serves the first address of a Corefile.
type Server struct {
	*config.Instance
	Host *plugin.Host
	// Ahead is added to the time at which queries arrive.
	Ahead time.Duration

	t       testing.TB
	metrics *metrics.Registry
	frozen  clock.Instant
	engine  *replies.Engine
	service *replies.Service
	output  *logging.Output
	log     lockedText
}

// New builds a Corefile from the directives, given in the order of the pipeline.
func New(t testing.TB, text string, directives ...plugin.Directive) *Server {
	t.Helper()
	return NewOn(t, new(plugin.Host), text, directives...)
}

// NewOn is New with a Host of the test's own, whose log and metrics it fills in, and its budget if that is zero.
func NewOn(t testing.TB, host *plugin.Host, text string, directives ...plugin.Directive) *Server {
	t.Helper()
	checked, report := load(text, directives)
	if report.Failed() {
		t.Fatal(report.Err())
	}
	s := &Server{Host: host, t: t}
	s.output = logging.NewOutput(&s.log)
	s.metrics = metrics.NewRegistry()
	host.Log, host.Metrics = s.output.Logger(), s.metrics
	if host.Budget == (budget.Budget{}) {
		host.Budget = budget.For(0)
	}
	var err error
	if s.Instance, err = checked.Build(host, pipeline.HandlerFunc((*pipeline.Query).Refuse)); err != nil {
		t.Fatal(err)
	}
	s.engine = replies.NewEngine(host.Log, host.Metrics, host.Budget.Pending)
	s.engine.Stacktrace.Store(true)
	s.service = &replies.Service{Router: s.Servers[0].Router, Table: replies.NewTable(host.Budget.Replies)}
	s.MarkServing()
	t.Cleanup(func() {
		s.End()
		s.engine.Close()
	})
	return s
}

// Query is a query to send.
type Query struct {
	*dns.Msg
	Client pipeline.Client
}

// Option changes a Query.
type Option func(*Query)

// From sets the client's address.
func From(ip string) Option {
	return func(q *Query) { q.Client.Remote = netip.AddrPortFrom(netip.MustParseAddr(ip), 40000) }
}

// TCP asks over TCP.
func TCP(q *Query) { q.Client.Transport = pipeline.TCP }

// EDNS adds an OPT record.
func EDNS(size uint16, do bool, options ...dns.EDNS0) Option {
	return func(q *Query) { q.SetEdns0(size, do).IsEdns0().Option = options }
}

// Class sets the question's class.
func Class(class uint16) Option { return func(q *Query) { q.Question[0].Qclass = class } }

// NewQuery returns a query from 10.244.0.2 to 10.244.0.1:53 for a question such as "A example.org".
func NewQuery(question string, options ...Option) Query {
	qtype, name, _ := strings.Cut(question, " ")
	q := Query{
		new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.StringToType[qtype]),
		pipeline.Client{Remote: netip.MustParseAddrPort("10.244.0.2:40000"), Local: netip.MustParseAddrPort("10.244.0.1:53")},
	}
	for _, option := range options {
		option(&q)
	}
	return q
}

// Reply is what came back. Msg is nil if nothing did. The records of a stream are joined into one answer section.
type Reply struct {
	*dns.Msg
	// Replayed says that it came from the reply table. It is not reliable while other queries are under way.
	Replayed bool
}

// Ask sends NewQuery(question, options...) and waits for the reply.
func (s *Server) Ask(question string, options ...Option) Reply {
	s.t.Helper()
	return s.Send(NewQuery(question, options...))()
}

// Send sends a query, and returns a function that waits for the reply.
func (s *Server) Send(q Query) (wait func() Reply) {
	s.t.Helper()
	packet, err := q.Pack()
	if err != nil {
		s.t.Fatal(err)
	}
	late, before, done := new(sink), s.engine.Replays.Value(), make(chan struct{})
	responder := s.engine.NewResponder(late)
	if packet = responder.Respond(nil, s.service, packet, &q.Client, cmp.Or(s.frozen, clock.Now()).Add(s.Ahead)); len(packet) > 0 {
		late.Send(packet, nil, nil)
	}
	responder.Settle()
	responder.Rest()
	go func() {
		defer close(done)
		responder.Close()
	}()
	reply := Reply{Replayed: s.engine.Replays.Value() > before}
	return func() Reply {
		s.t.Helper()
		select {
		case <-done:
			reply.Msg = s.join(*late)
		case <-time.After(Patience):
			s.t.Fatalf("no reply to %v", q.Question[0])
		}
		return reply
	}
}

func (s *Server) join(messages [][]byte) (whole *dns.Msg) {
	s.t.Helper()
	for _, packet := range messages {
		m := new(dns.Msg)
		if err := m.Unpack(packet); err != nil {
			s.t.Fatalf("malformed reply %x: %v", packet, err)
		}
		if whole == nil {
			whole = m
		} else {
			whole.Answer = append(whole.Answer, m.Answer...)
		}
	}
	return whole
}

// Freeze stops the clock that queries arrive by, so that only Ahead moves it.
func (s *Server) Freeze() { s.frozen = clock.Now() }

// Forget empties the reply table.
func (s *Server) Forget() { s.service.Table.Clear() }

// Expect asks twice, since the second reply may be a replay, and fails the test unless both read as want.
func (s *Server) Expect(question, want string, options ...Option) (second Reply) {
	s.t.Helper()
	for _, turn := range []string{"first", "second"} {
		if second = s.Ask(question, options...); second.String() != want {
			s.t.Errorf("%s, %s reply:\n got %s\nwant %s", question, turn, second, want)
			break
		}
	}
	return second
}

// Eventually waits for a condition that must come to hold.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Log returns what has been logged.
func (s *Server) Log() string {
	s.output.Flush()
	s.log.Lock()
	defer s.log.Unlock()
	return s.log.text.String()
}

// Metric returns the sum of a metric's samples that have the given labels, such as `type=denial`. For a histogram it
// is the number of observations.
func (s *Server) Metric(name string, labels ...string) (sum float64) {
	s.t.Helper()
	families, err := s.metrics.Gather()
	if err != nil {
		s.t.Fatal(err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			found := 0
			for _, label := range m.GetLabel() {
				if slices.Contains(labels, label.GetName()+"="+label.GetValue()) {
					found++
				}
			}
			if family.GetName() == name && found == len(labels) {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
	}
	return sum
}

// String gives the reply on one line, records in order: "NOERROR aa; an a.test. 5 IN A 192.0.2.1; ns ...".
func (r Reply) String() string {
	if r.Msg == nil {
		return "no reply"
	}
	text := dns.RcodeToString[r.Rcode]
	for i, set := range []bool{r.Authoritative, r.Truncated, r.RecursionAvailable, r.AuthenticatedData} {
		if set {
			text += []string{" aa", " tc", " ra", " ad"}[i]
		}
	}
	for i, section := range [][]dns.RR{r.Answer, r.Ns, r.Extra} {
		for _, rr := range section {
			if opt, ok := rr.(*dns.OPT); ok {
				for _, option := range opt.Option {
					text += fmt.Sprintf("; option %d %s", option.Option(), option)
				}
			} else {
				text += "; " + []string{"an", "ns", "ar"}[i] + " " + strings.Join(strings.Fields(rr.String()), " ")
			}
		}
	}
	return text
}

type sink [][]byte

func (s *sink) Send(reply []byte, _ *pipeline.Client, _ *task.Turn) {
	*s = append(*s, slices.Clone(reply))
}

func (s *sink) Stream(messages iter.Seq[[]byte]) {
	go func() {
		for message := range messages {
			s.Send(message, nil, nil)
		}
	}()
}

type lockedText struct {
	sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}
