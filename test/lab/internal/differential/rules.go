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
		{"rewrite-restores-name", rewriteRestoresName},
		{"template-other-family", templateOtherFamily},
		{"name-exists", nameExists},
		{"external-name-cname", externalNameCNAME},
		{"namespace-labels-hide-ptr", namespaceLabelsHidePTR},
		{"k8s-external-srv-ttl", externalSRVTTL},
	}
}

// noOPTWithoutEDNS: a client that sent no OPT record gets none.
func noOPTWithoutEDNS(t trial) output {
	if slices.ContainsFunc(t.options, func(o string) bool { return o == "do" || o == "nsid" || strings.HasPrefix(o, "edns=") }) {
		return nil
	}
	return t.want.withHead(" edns", "")
}

// rewriteRestoresName: after `rewrite name`, the question and the first answer's owner are the name asked.
func rewriteRestoresName(t trial) output {
	if !t.under(rewrittenZone) || !strings.Contains(t.corefile, "rewrite") {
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
	return slices.DeleteFunc(corrected, func(line string) bool { return line == client.Mismatch })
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

// nameExists: an authoritative NXDOMAIN is NODATA where CoreDNS itself answered for that name or one below it.
func nameExists(t trial) output {
	exists := t.elsewhere(func(e exchange) bool {
		return e.want.rcode() == "NOERROR" && e.want.flagged("aa") && strings.HasSuffix("."+e.name, "."+t.name)
	})
	if !exists || !t.want.flagged("aa") || !t.got.isNoData() {
		return nil
	}
	return t.want.withHead("NXDOMAIN", "NOERROR")
}

// externalNameCNAME: an ExternalName Service's CNAME, as CoreDNS gives it for an address, answers the other types too.
// What follows the CNAME has nothing to be compared with.
func externalNameCNAME(t trial) output {
	if !strings.Contains(t.name, ".svc.") || len(t.want.answers()) > 0 || len(t.got.answers()) == 0 {
		return nil
	}
	alias := strings.Fields(t.got.answers()[0])[typeField:]
	if alias[0] != "CNAME" || !t.elsewhere(func(e exchange) bool {
		return e.name == t.name && len(e.want.answers()) > 0 && slices.Equal(strings.Fields(e.want.answers()[0])[typeField:], alias)
	}) {
		return nil
	}
	return t.got
}

// namespaceLabelsHidePTR: there is no PTR record to a name that CoreDNS itself hides under namespace_labels.
func namespaceLabelsHidePTR(t trial) output {
	if t.qtype != "PTR" || !strings.Contains(t.corefile, "namespace_labels") || len(t.want.answers()) == 0 || t.got.rcode() == "NOERROR" {
		return nil
	}
	target := strings.Fields(t.want.answers()[0])[typeField+1]
	if !t.elsewhere(func(e exchange) bool { return e.name == target && e.want.rcode() != "NOERROR" }) {
		return nil
	}
	return t.got
}

// externalSRVTTL: the ttl of k8s_external holds for SRV records, as CoreDNS has it for the addresses beside them.
func externalSRVTTL(t trial) output {
	if t.qtype != "SRV" || !t.under(externalZone) || !strings.Contains(t.corefile, "ttl 60\n") {
		return nil
	}
	ttl := ""
	t.got.edited(func(fields []string) {
		if fields[sectionField] == "ar" {
			ttl = fields[ttlField]
		}
	})
	if ttl == "" {
		return nil
	}
	return t.want.edited(func(fields []string) {
		if fields[typeField] == "SRV" {
			fields[ttlField] = ttl
		}
	})
}
