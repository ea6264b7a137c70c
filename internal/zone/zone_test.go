package zone

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/zone/zonetest"
)

// memory is a Source whose files are in a map.
type memory struct {
	corefile.Source
	files map[string]string
}

func (m memory) Read(path string, _ int) (string, error) {
	if text, ok := m.files[path]; ok {
		return text, nil
	}
	return "", &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
}

func read(text, included string) (z *Zone, problems string) {
	f := NewFile(memory{files: map[string]string{"/z/db": text, "/z/more": included}}, "test.", Options{})
	warnings, err := f.Read("/z/db")
	if err != nil {
		return nil, err.Error()
	}
	return f.Zone(), strings.Join(warnings, "\n")
}

func TestAZoneInUseIsParsedAgainOnlyIfAFileDiffers(t *testing.T) {
	for name, c := range map[string]struct {
		origin, included string
		shared           bool
	}{
		"the same":           {"test.", "a A 192.0.2.1", true},
		"an edit in a part":  {"test.", "a A 192.0.2.2", false},
		"for another origin": {"other.", "a A 192.0.2.1", false},
	} {
		t.Run(name, func(t *testing.T) {
			options := DefaultOptions(new(Parsed))
			open := func(origin, included string) *File {
				f := NewFile(memory{files: map[string]string{"/z/db": zonetest.Text(1, "$INCLUDE more"), "/z/more": included}}, origin, options)
				if _, err := f.Read("/z/db"); err != nil || len(f.stamps) != 2 {
					t.Fatalf("it follows %d files: %v", len(f.stamps), err)
				}
				return f
			}
			serving := open("test.", "a A 192.0.2.1")
			if shared := open(c.origin, c.included).Zone() == serving.Zone(); shared != c.shared {
				t.Errorf("shared: %t", shared)
			}
		})
	}
}

func TestProblems(t *testing.T) {
	with := func(lines string) string { return zonetest.Text(1, lines) }
	for name, c := range map[string]struct{ text, included, want string }{
		"no SOA":          {"a 5 A 192.0.2.1", "", "/z/db has no SOA record"},
		"bad data":        {with("a A nowhere"), "", `/z/db:3: bad A A: "nowhere"`},
		"cut short":       {with("a A\n"), "", `/z/db:3: unexpected newline: "\n"`},
		"bad include":     {with("$INCLUDE more"), "\na MX x y\n", `/z/more:2: bad MX Pref: "x"`},
		"include cycle":   {with("$INCLUDE more"), "$INCLUDE more", `/z/more:1: too deeply nested $INCLUDE: "more"`},
		"many includes":   {with(strings.Repeat("$INCLUDE more\n", 1000)), "", "a zone can be made of 1000 files at most"},
		"made include":    {with("$GENERATE 1-2 $$INCLUDE more$"), "", "/z/db:3: $GENERATE cannot make an $INCLUDE"},
		"made in include": {with("$INCLUDE more"), "$generate 1-2 ( \\$include more$ )", "/z/more:1: $GENERATE cannot make an $INCLUDE"},
		"NSEC3":           {with("@ NSEC3PARAM 1 0 0 -"), "", "/z/db: NSEC3 is not supported; sign the zone with NSEC"},
		"outside":         {with("a.example. A 192.0.2.1"), "", "/z/db: a.example. lies outside the zone test., so queries for it are not answered from here"},
		"other zone":      {"example. 5 SOA a. b. 1 1 1 1 1", "", "/z/db: its SOA record is for example., but it is served as the zone test."},
		"other class":     {with(`a CH TXT "x"`), "", `/z/db: the TXT record of "a.test." is skipped: its class is CH, not IN`},
		"cannot be sent":  {with("a DS 1 13 2 XYZ"), "", `/z/db: the DS record of "a.test." is skipped: encoding/hex: invalid byte`},
		"alias with more": {with("a CNAME b\na TXT x"), "", "/z/db: a.test. has a CNAME record, which hides its other records"},
	} {
		if _, got := read(c.text, c.included); !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestRecordsAreBoundedHoweverTheyAreMade(t *testing.T) {
	l := newLoader(memory{files: map[string]string{"db": zonetest.Text(1, "$GENERATE 1-65535 a$ A 192.0.2.1")}}, "db", "test.")
	l.wireSize = maxSize - 1000
	if err := l.load(); fmt.Sprint(err) != "db: the zone's records are larger than the limit of 64 MiB" || len(l.builder.runs) > 100 {
		t.Errorf("read %d names: %v", len(l.builder.runs), err)
	}
}

func TestNoBreakSpacesSeparateFieldsButStayInText(t *testing.T) {
	z, problems := read(zonetest.Text(1, "a\u00a0IN TXT\u00a0\"x\u00a0y\""), "")
	if problems != "" {
		t.Fatal(problems)
	}
	if got, want := z.unpack("a.test.", z.node("a.test.")[0]).String(), "a.test.\t5\tIN\tTXT\t\"x\\194\\160y\""; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRecordsComeBackAsTheyWereWritten(t *testing.T) {
	for _, data := range []string{
		`AAAA ::ffff:192.0.2.1`, `TXT "a\"b\\c\000" ""`, `CAA 0 issue "a\\b\"\255"`, `URI 1 2 "a\\b"`, `PTR A\.b.Test.`, `SRV 1 2 3 .`,
		`NAPTR 1 2 "u" "s" "!^(.*)$!\\1!" .`, `HTTPS 1 . port=1 alpn="h2,a\\,b" ipv6hint=::1 key999="\\x"`, `HINFO "a\\" b`,
		`LOC 1 2 3 N 4 5 6 E 7m`, `APL 1:192.0.2.0/24 !2:2001:db8::/32`, `NSEC b A TYPE999`, `TYPE999 \# 2 5c00`, `SSHFP 1 1 ab`,
		`RRSIG A 13 2 5 20300101000000 20200101000000 1 test. AAAA`, `IPSECKEY 1 3 2 gw.test. AAAA`, `NULL \# 2 5c00`,
	} {
		z, problems := read(zonetest.Text(1, "a "+data), "")
		if problems != "" {
			t.Errorf("%s: %s", data, problems)
			continue
		}
		written, _ := dns.NewZoneParser(strings.NewReader("a 5 "+data+"\n"), "test.", "").Next()
		got, err := (&dns.Msg{Answer: []dns.RR{z.unpack("a.test.", z.node("a.test.")[0])}}).Pack()
		if want, _ := (&dns.Msg{Answer: []dns.RR{written}}).Pack(); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s:\n got %x, %v\nwant %x", data, got, err, want)
		}
	}
}

func TestScatteredRecordsKeepTheirOrderAndLoseRepeats(t *testing.T) {
	z, problems := read(zonetest.Text(1, "b.a TXT x\nb.a A 192.0.2.9\na A 192.0.2.2\nB.a A 192.0.2.1\nb.a 7 A 192.0.2.9\nd.c TXT y"), "")
	var got []string
	for rr := range z.contents {
		got = append(got, strings.Join(strings.Fields(rr.String()), " "))
	}
	want := []string{"a.test. 5 IN A 192.0.2.2", "b.a.test. 5 IN A 192.0.2.9", "b.a.test. 5 IN A 192.0.2.1", `b.a.test. 5 IN TXT "x"`}
	if n, found := z.lookUp("c.test."); problems != "" || !slices.Equal(got[len(got)-5:len(got)-1], want) || !found || len(n) > 0 {
		t.Errorf("got %q, %s", got, problems)
	}
}

func TestCanonicalOrder(t *testing.T) {
	// From RFC 4034, section 6.1, with two more for the lowest byte.
	want := []string{
		"example.", "a.example.", "yljkjljk.a.example.", "z.a.example.", "zabc.a.example.", `a\000.example.`, "z.example.",
		`\000.z.example.`, `\001.z.example.`, "*.z.example.", `\200.z.example.`,
	}
	var got []string
	for _, o := range inOrder(slices.Values(slices.Sorted(slices.Values(want)))) {
		got = append(got, o.name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("a A 192.0.2.1\na A 192.0.2.1\n*.B CNAME a\nc NS ns.c\n\\065\\.b DNAME c\n$INCLUDE more x")
	f.Add("$GENERATE 1-3 a$ TXT $\n@ NSEC a A\nx TYPE999 \\# 1 00\nx TYPE999 \\# 1 01\n")
	f.Fuzz(func(t *testing.T, lines string) {
		if strings.Contains(lines, "$$") || strings.Contains(lines, `\$`) {
			return // $GENERATE would pass on an $INCLUDE that reads this machine's files.
		}
		z, _ := read(zonetest.Text(1, lines), "@ MX 1 a")
		if z == nil {
			return
		}
		for rr := range z.contents {
			if _, err := (&dns.Msg{Answer: []dns.RR{rr}}).Pack(); err != nil {
				t.Errorf("cannot send %q: %v", rr, err)
			}
			if m := z.find(rr.Header().Name, dns.TypeA); m.outcome == missing || m.outcome == wildcard {
				t.Errorf("cannot find %q", rr)
			}
		}
	})
}

func BenchmarkLoad100000Records(b *testing.B) {
	var lines strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&lines, "host-%d A 10.%d.%d.%d\n", i, i>>16, i>>8&255, i&255)
	}
	text := zonetest.Text(1, lines.String())
	b.ReportAllocs()
	for b.Loop() {
		if z, problems := read(text, ""); z == nil {
			b.Fatal(problems)
		}
	}
}
