package differential

import (
	"regexp"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/test/internal/client"
)

// rule is one deliberate difference from CoreDNS. Where it bears on a trial, correct gives what CoreDNS should have
// replied, which the server's reply must still match; elsewhere it gives nil.
type rule struct {
	name    string
	correct func(trial) output
}

func rules() []rule {
	return []rule{
		{"no-opt-without-edns", noOPTWithoutEDNS},
		{"no-empty-nsid", noEmptyNSID},
		{"soa-letter-case", soaLetterCase},
		{"apex-in-any-case", apexInAnyCase},
		{"no-link-local-glue", noLinkLocalGlue},
		{"fits-the-client", fitsTheClient},
		{"rewrite-restores-name", rewriteRestoresName},
		{"template-other-family", templateOtherFamily},
		{"name-exists", nameExists},
		{"absent-name-soa", absentNameSOA},
		{"alias-for-every-type", aliasForEveryType},
		{"alias-denial-has-soa", aliasDenialHasSOA},
		{"dns64-keeps-denial", dns64KeepsDenial},
		{"nothing-below-ip6-address", nothingBelowIP6Address},
		{"namespace-labels-hide-ptr", namespaceLabelsHidePTR},
		{"k8s-external-ttl", externalTTL},
	}
}

// noOPTWithoutEDNS: a client that sent no OPT record gets none.
func noOPTWithoutEDNS(t trial) output {
	if slices.ContainsFunc(t.options, func(o string) bool { return o == "do" || o == "nsid" || strings.HasPrefix(o, "edns=") }) {
		return nil
	}
	return t.want.withHead(" edns", "")
}

// noEmptyNSID: a server without an identifier leaves the option out (RFC 5001), where CoreDNS sends the client's back.
func noEmptyNSID(t trial) output { return t.want.without("nsid ") }

// soaLetterCase: the names in a cluster zone's SOA record do not take on the letter case of the question.
func soaLetterCase(t trial) output {
	return t.want.edited(func(fields []string) {
		if fields[typeField] == "SOA" {
			fields[dataField], fields[dataField+1] = strings.ToLower(fields[dataField]), strings.ToLower(fields[dataField+1])
		}
	})
}

// apexInAnyCase: the cluster zone has its NS records however the question spells it.
func apexInAnyCase(t trial) output {
	if t.qtype != "NS" || strings.Contains(t.line, strings.TrimSuffix(t.name, ".")) ||
		!t.want.isNoData() || !strings.HasPrefix(t.want[1], "ns "+t.name+" ") || len(t.got.answers()) == 0 {
		return nil
	}
	return t.got
}

// noLinkLocalGlue: a server that is no Service's endpoint does not publish its link-local addresses as the zone's.
func noLinkLocalGlue(t trial) output {
	return slices.DeleteFunc(slices.Clone(t.want), func(line string) bool {
		return strings.Contains(line, " ns.dns.") && strings.Contains(line, " AAAA fe80::")
	})
}

// fitsTheClient: a reply that is larger than the client allows is compressed to fit, or truncated.
func fitsTheClient(t trial) output {
	if !slices.Contains(t.want, client.TooLarge) {
		return nil
	}
	if t.got.flagged("tc") && t.got.rcode() == t.want.rcode() {
		return t.got[:1]
	}
	return t.want.without(client.TooLarge)
}

// rewriteRestoresName: after `rewrite name`, the question and the first answer's owner are the name asked.
func rewriteRestoresName(t trial) output {
	if !strings.Contains(t.name, "."+rewrittenZone+".") || !strings.Contains(t.corefile, "rewrite") {
		return nil
	}
	rewritten := ""
	if answers := t.want.answers(); len(answers) > 0 {
		rewritten = strings.Fields(answers[0])[ownerField]
	}
	corrected := t.want.edited(func(fields []string) {
		if fields[sectionField] == "an" && fields[ownerField] == rewritten {
			fields[ownerField] = t.name
		}
	})
	return corrected.without(client.Mismatch)
}

// templateOtherFamily: a name that a template gives an IPv4 address is not NXDOMAIN for AAAA.
func templateOtherFamily(t trial) output {
	templated := t.under(templateName) && strings.Contains(t.corefile, "template IN A "+templateName) ||
		nodeName.MatchString(t.name) && strings.Contains(t.corefile, "template IN A nodes.test")
	if t.qtype != "AAAA" || !templated {
		return nil
	}
	return t.want.withHead("NXDOMAIN", "NOERROR")
}

var nodeName = regexp.MustCompile(`^ip-10-\d+-\d+-\d+\.nodes\.test\.$`)

// known tells whether CoreDNS itself answered for the name or one below it. Its word on SOA is none: see absentNameSOA.
func (t trial) known() bool {
	return t.elsewhere(func(e exchange) bool {
		return e.qtype != "SOA" && e.want.rcode() == "NOERROR" && e.want.flagged("aa") && strings.HasSuffix("."+e.name, "."+t.name)
	})
}

// nameExists: a name that exists, or has names below it, is NODATA where CoreDNS denies it or falls through.
func nameExists(t trial) output {
	fellThrough := !t.want.flagged("aa") || t.want.flagged("ra")
	switch {
	case !t.known() || !t.got.isNoData() || len(t.want.answers()) > 0 && !fellThrough:
		return nil
	case fellThrough && strings.Contains(t.corefile, "fallthrough"):
		return t.got
	}
	return t.want.withHead("NXDOMAIN", "NOERROR")
}

// absentNameSOA: a cluster name that does not exist is denied, or falls through, for SOA as for other types.
// CoreDNS answers NODATA without a look at the name.
func absentNameSOA(t trial) output {
	if t.qtype != "SOA" || !t.want.isNoData() || !strings.Contains(t.want[1], " SOA ns.dns.") {
		return nil
	}
	exists := t.known()
	if t.under("arpa") { // The cluster shares these zones with hosts and the upstreams.
		exists = t.elsewhere(func(e exchange) bool {
			return e.name == t.name && strings.Contains(strings.Join(e.got.answers(), ""), ".svc.")
		})
	}
	switch {
	case exists:
		return nil
	case !t.got.flagged("aa") && strings.Contains(t.corefile, "fallthrough"):
		return t.got
	}
	return t.want.withHead("NOERROR", "NXDOMAIN")
}

// aliasForEveryType: a Service that stands for another name answers with its CNAME whatever the type, and whether or not
// the target has records. What follows the CNAME has nothing to be compared with.
func aliasForEveryType(t trial) output {
	target := t.got.alias()
	if target == "" || len(t.want.answers()) > 0 {
		return nil
	}
	service, _, _ := strings.Cut(t.name, ".")
	externalName := regexp.MustCompile(`\{name: ` + regexp.QuoteMeta(service) + `, .*\nspec: \{type: ExternalName, externalName: (.*)\}`)
	if g := externalName.FindStringSubmatch(t.cluster); g != nil && target == g[1]+"." {
		return t.got
	}
	// k8s_external answers for any name below a Service that has a host name.
	sameService := func(e exchange) bool {
		return e.name == t.name || t.under(externalZone) && strings.HasSuffix(t.name, "."+e.name)
	}
	if !t.under(fileZone) && t.elsewhere(func(e exchange) bool { return sameService(e) && e.want.alias() == target }) {
		return t.got
	}
	return nil
}

// aliasDenialHasSOA: in a zone file, an alias whose target lacks the type comes with the SOA record (RFC 2308), not with
// the NS records. A cache then takes it for a denial, with a denial's TTL.
func aliasDenialHasSOA(t trial) output {
	if !t.under(fileZone) || t.qtype == "CNAME" || t.want.alias() == "" || len(t.want.answers()) != 1 || len(t.got) < 3 ||
		!strings.HasPrefix(t.got[2], "ns "+fileZone+". ") || !strings.Contains(t.got[2], " SOA ") {
		return nil
	}
	corrected := slices.DeleteFunc(slices.Clone(t.want), func(line string) bool { return strings.Contains(line, " IN NS ") })
	return slices.Insert(corrected, 2, t.got[2]).edited(func(fields []string) {
		if t.cached() {
			fields[ttlField] = strings.Fields(t.got[2])[ttlField]
		}
	})
}

// dns64KeepsDenial: where acl refuses AAAA and the name does not exist, dns64 says so (RFC 6147, section 5.1.6).
func dns64KeepsDenial(t trial) output {
	if t.qtype != "AAAA" || !strings.Contains(t.corefile, "dns64") || !strings.Contains(t.corefile, "block type AAAA") ||
		len(t.want.answers()) > 0 || t.got.rcode() != "NXDOMAIN" {
		return nil
	}
	return append(output{t.got[0]}, t.want[1:]...)
}

// nothingBelowIP6Address: a name with more labels than an IPv6 address has nibbles is not that address's.
func nothingBelowIP6Address(t trial) output {
	const labels = 32 + 2
	if t.qtype != "PTR" || !t.under("ip6.arpa") || strings.Count(t.name, ".") <= labels || t.got.rcode() == "NOERROR" {
		return nil
	}
	return t.got
}

// namespaceLabelsHidePTR: there is no PTR record to a name that CoreDNS itself hides under namespace_labels.
func namespaceLabelsHidePTR(t trial) output {
	if t.qtype != "PTR" || !strings.Contains(t.corefile, "namespace_labels") || len(t.want.answers()) == 0 || t.got.rcode() == "NOERROR" {
		return nil
	}
	target := strings.Fields(t.want.answers()[0])[dataField]
	if !t.elsewhere(func(e exchange) bool { return e.name == target && e.want.rcode() != "NOERROR" }) {
		return nil
	}
	return t.got
}

var externalTTLOption = regexp.MustCompile(`k8s_external .*\n\s*ttl (\d+)`)

// externalTTL: the SRV and CNAME records of k8s_external have its ttl, where CoreDNS gives them that of kubernetes.
// A cache then works from another TTL, so under one the TTLs of such a reply are not compared.
func externalTTL(t trial) output {
	if !t.under(externalZone) || !strings.Contains(t.corefile, "k8s_external") || t.qtype != "SRV" && t.want.alias() == "" {
		return nil
	}
	ttl, cached := "5", t.cached() && len(t.got.answers()) > 0
	if cached {
		ttl = strings.Fields(t.got.answers()[0])[ttlField]
	} else if g := externalTTLOption.FindStringSubmatch(t.corefile); g != nil {
		ttl = g[1]
	}
	return t.want.edited(func(fields []string) {
		if cached || fields[typeField] == "SRV" || fields[typeField] == "CNAME" {
			fields[ttlField] = ttl
		}
	})
}
