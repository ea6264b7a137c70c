package rewrite

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/expression/peer"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// addedUDPSize is offered for a client that uses no EDNS itself. Replies of this size are not fragmented.
const addedUDPSize = 1232

// optionRule adds, changes or removes an EDNS option of the query.
type optionRule struct {
	code uint16
	// adds and replaces say what to do where the option is missing, and where it is there.
	adds, replaces bool
	// value is nil for a rule that removes the option. It returns nil where it has no value for the query.
	value func(q *pipeline.Query) dns.EDNS0
	// mayLackValue says that value can return nil.
	mayLackValue bool
	revert       bool
}

func readOptionRule(line *corefile.Args, hasMetadata bool) *optionRule {
	kind := line.OneOf("the kind of option", "local", "nsid", "subnet")
	verb := line.OneOf("the action", "set", "append", "replace", "unset")
	r := &optionRule{adds: verb == "set" || verb == "append", replaces: verb == "set" || verb == "replace"}
	switch kind {
	case "local":
		r.code = readNumber(line, "the option's code", 65535)
	case "nsid":
		r.code = dns.EDNS0NSID
	case "subnet":
		r.code = dns.EDNS0SUBNET
	}
	if verb == "unset" {
		return r
	}
	switch kind {
	case "local":
		r.readLocalValue(line, hasMetadata)
	case "nsid":
		r.value = func(*pipeline.Query) dns.EDNS0 { return &dns.EDNS0_NSID{Code: dns.EDNS0NSID} }
	case "subnet":
		bits4, bits6 := readNumber(line, "the IPv4 prefix length", 32), readNumber(line, "the IPv6 prefix length", 128)
		r.value = func(q *pipeline.Query) dns.EDNS0 { return clientSubnet(q, int(bits4), int(bits6)) }
	}
	r.revert = line.Accept("revert")
	return r
}

// readNumber also takes hexadecimal, in which option codes are usually written.
func readNumber(line *corefile.Args, what string, most uint64) uint16 {
	word := line.Word(what)
	n, err := strconv.ParseUint(word, 0, 16)
	if err != nil || n > most {
		line.Errorf("%s must be a whole number from 0 to %d, not %q", what, most, word)
	}
	return uint16(n)
}

func (r *optionRule) readLocalValue(line *corefile.Args, hasMetadata bool) {
	word := line.Word("the option's data")
	var data func(q *pipeline.Query) []byte
	if strings.HasPrefix(word, "{") && strings.HasSuffix(word, "}") {
		label := word[1 : len(word)-1]
		if data = variable(label); data == nil {
			if !strings.Contains(strings.Trim(label, "/"), "/") {
				line.Errorf("unknown variable %s", word).
					Hint("use {qname}, {qtype}, {protocol}, {client_ip}, {client_port}, {server_ip}, {server_port} or a metadata label")
			} else if !hasMetadata {
				line.Warnf("%s never has a value", word).Hint(`add "metadata" to the server block`)
			}
			r.mayLackValue = true
			data = func(q *pipeline.Query) []byte {
				value, _ := q.Metadata(label)
				return []byte(value)
			}
		}
	} else {
		fixed := readBytes(line, word)
		data = func(*pipeline.Query) []byte { return fixed }
	}
	r.value = func(q *pipeline.Query) dns.EDNS0 {
		if data := data(q); len(data) > 0 || !r.mayLackValue {
			return &dns.EDNS0_LOCAL{Code: r.code, Data: data}
		}
		return nil
	}
}

func readBytes(line *corefile.Args, word string) []byte {
	digits, isHex := strings.CutPrefix(word, "0x")
	if !isHex {
		return []byte(word)
	}
	data, err := hex.DecodeString(digits)
	if err != nil {
		line.Errorf("data that starts with 0x must go on in pairs of hexadecimal digits, not %q", digits)
	}
	return data
}

// variable returns what reads a built-in variable, or nil.
func variable(name string) func(q *pipeline.Query) []byte {
	number := func(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }
	switch name {
	case "qname":
		return func(q *pipeline.Query) []byte { return []byte(q.Name) }
	case "qtype":
		return func(q *pipeline.Query) []byte { return number(q.Type) }
	case "protocol":
		return func(q *pipeline.Query) []byte { return []byte(q.Transport().String()) }
	case "client_ip":
		return func(q *pipeline.Query) []byte { return peer.Address(q).AsSlice() }
	case "client_port":
		return func(q *pipeline.Query) []byte { return number(q.Client().Remote.Port()) }
	case "server_ip":
		return func(q *pipeline.Query) []byte { return peer.Server(q).Addr().AsSlice() }
	case "server_port":
		return func(q *pipeline.Query) []byte { return number(peer.Server(q).Port()) }
	}
	return nil
}

func clientSubnet(q *pipeline.Query, bits4, bits6 int) dns.EDNS0 {
	network := peer.Network(q, bits4, bits6)
	option := &dns.EDNS0_SUBNET{Code: dns.EDNS0SUBNET, Family: 1, SourceNetmask: uint8(network.Bits()), Address: network.Addr().AsSlice()}
	if q.IPv6() {
		option.Family = 2
	}
	return option
}

func (r *optionRule) concerns(option dns.EDNS0) bool { return option.Option() == r.code }

func (r *optionRule) matchesAlways() bool {
	return r.value == nil || r.adds && r.replaces && !r.mayLackValue
}

func (r *optionRule) apply(q *pipeline.Query) (bool, amendment, error) {
	at := slices.IndexFunc(q.Options, r.concerns)
	if r.value == nil {
		if at >= 0 {
			q.Options = slices.DeleteFunc(slices.Clone(q.Options), r.concerns)
		}
		return true, nil, nil
	}
	if at < 0 && !r.adds || at >= 0 && !r.replaces {
		return false, nil, nil
	}
	option := r.value(q)
	if option == nil {
		return false, nil, nil
	}
	var old dns.EDNS0
	if at < 0 {
		q.Options = append(slices.Clip(q.Options), option)
	} else {
		q.Options = slices.Clone(q.Options)
		old, q.Options[at] = q.Options[at], option
	}
	if !q.EDNS {
		q.EDNS, q.UDPSize = true, addedUDPSize
	}
	if !r.revert {
		return true, nil, nil
	}
	return true, &reversion{r, old}, nil
}

// reversion hides a rule's option where the answer repeats it.
type reversion struct {
	rule *optionRule
	old  dns.EDNS0 // Nil if the rule added the option.
}

func (r *reversion) amend(_ *pipeline.Query, a *pipeline.Answer) {
	if !slices.ContainsFunc(a.Options, r.rule.concerns) {
		return
	}
	if a.Options = slices.DeleteFunc(slices.Clone(a.Options), r.rule.concerns); r.old != nil {
		a.Options = append(a.Options, r.old)
	}
}
