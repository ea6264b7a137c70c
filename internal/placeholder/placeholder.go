// Package placeholder fills in formats such as "{remote} {name} {rcode}" from a query and its reply.
package placeholder

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/wire"
)

// Format is a parsed format.
type Format struct {
	parts []part
}

// part is some text, followed by a field or by the value of a metadata label.
type part struct {
	text  string
	field field
	label string
}

type field func(dst []byte, e *pipeline.Exchange) []byte

const none = "-"

// Parse reads a format. Braces that hold no known placeholder stay as they are.
func Parse(format string) *Format {
	var (
		f    Format
		text string
	)
	for {
		end := strings.IndexByte(format, '}') + 1
		if end == 0 {
			f.parts = append(f.parts, part{text: text + format})
			return &f
		}
		start := max(0, strings.LastIndexByte(format[:end], '{'))
		name := format[start:end]
		if label, ok := strings.CutPrefix(name, "{/"); ok && len(label) > 1 {
			f.parts, text = append(f.parts, part{text: text + format[:start], label: label[:len(label)-1]}), ""
		} else if fields[name] != nil {
			f.parts, text = append(f.parts, part{text: text + format[:start], field: fields[name]}), ""
		} else {
			text += format[:end]
		}
		format = format[end:]
	}
}

// Bind returns the Format with the query's metadata filled in, which only a pipeline can give.
func (f *Format) Bind(q *pipeline.Query) *Format {
	bound := f
	for i, p := range f.parts {
		if p.label == "" {
			continue
		}
		if bound == f {
			bound = &Format{slices.Clone(f.parts)}
		}
		value, ok := q.Metadata(p.label)
		if !ok {
			value = none
		}
		bound.parts[i] = part{text: p.text + value}
	}
	return bound
}

// Append appends the filled-in format.
func (f *Format) Append(dst []byte, e *pipeline.Exchange) []byte {
	for i := range f.parts {
		p := &f.parts[i]
		if dst = append(dst, p.text...); p.field != nil {
			dst = p.field(dst, e)
		} else if p.label != "" {
			dst = append(dst, none...)
		}
	}
	return dst
}

var fields = map[string]field{
	"{name}":     func(b []byte, e *pipeline.Exchange) []byte { return e.Request.AppendName(b) },
	"{type}":     func(b []byte, e *pipeline.Exchange) []byte { return append(b, dns.Type(e.Request.Type).String()...) },
	"{class}":    func(b []byte, e *pipeline.Exchange) []byte { return append(b, dns.Class(e.Request.Class).String()...) },
	"{proto}":    func(b []byte, e *pipeline.Exchange) []byte { return append(b, e.Client.Transport.String()...) },
	"{size}":     func(b []byte, e *pipeline.Exchange) []byte { return appendInt(b, len(e.Request.Packet)) },
	"{remote}":   func(b []byte, e *pipeline.Exchange) []byte { return appendAddress(b, e.Client.Remote.Addr()) },
	"{port}":     func(b []byte, e *pipeline.Exchange) []byte { return appendInt(b, int(e.Client.Remote.Port())) },
	"{local}":    func(b []byte, e *pipeline.Exchange) []byte { return appendAddress(b, e.Client.Local.Addr()) },
	"{>id}":      func(b []byte, e *pipeline.Exchange) []byte { return appendInt(b, int(e.Request.ID())) },
	"{>opcode}":  func(b []byte, e *pipeline.Exchange) []byte { return appendInt(b, e.Request.Opcode()) },
	"{>do}":      func(b []byte, e *pipeline.Exchange) []byte { return strconv.AppendBool(b, e.Request.DO) },
	"{rsize}":    func(b []byte, e *pipeline.Exchange) []byte { return appendInt(b, len(e.Reply)) },
	"{>bufsize}": appendBufsize,
	"{rcode}":    appendRcode,
	"{>rflags}":  appendFlags,
	"{duration}": func(b []byte, e *pipeline.Exchange) []byte {
		return append(strconv.AppendFloat(b, e.Took.Seconds(), 'f', -1, 64), 's')
	},
}

func appendInt(dst []byte, n int) []byte { return strconv.AppendInt(dst, int64(n), 10) }

func appendAddress(dst []byte, address netip.Addr) []byte {
	if address.Is6() {
		return append(address.AppendTo(append(dst, '[')), ']')
	}
	return address.AppendTo(dst)
}

func appendBufsize(dst []byte, e *pipeline.Exchange) []byte {
	if e.Client.Transport != pipeline.UDP {
		return appendInt(dst, dns.MaxMsgSize)
	}
	return appendInt(dst, max(dns.MinMsgSize, int(e.Request.UDPSize)))
}

func appendRcode(dst []byte, e *pipeline.Exchange) []byte {
	if len(e.Reply) == 0 {
		return append(dst, none...)
	}
	return append(dst, wire.RcodeName(wire.Rcode(e.Reply))...)
}

var flags = [...]struct {
	bit  uint16
	name string
}{
	{wire.FlagQR, "qr,"}, {wire.FlagAA, "aa,"}, {wire.FlagTC, "tc,"}, {wire.FlagRD, "rd,"},
	{wire.FlagRA, "ra,"}, {wire.FlagAD, "ad,"}, {wire.FlagCD, "cd,"},
}

func appendFlags(dst []byte, e *pipeline.Exchange) []byte {
	if len(e.Reply) == 0 {
		return append(dst, none...)
	}
	for _, flag := range flags {
		if wire.Flags(e.Reply)&flag.bit != 0 {
			dst = append(dst, flag.name...)
		}
	}
	return dst[:len(dst)-1] // A reply always has QR, so this is a comma.
}
