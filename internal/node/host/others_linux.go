package host

import (
	"encoding/binary"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// othersRules reads a chain that somebody else writes. Package nftables refuses a whole chain for one expression that
// it cannot decode, such as "ct original". Here any that the agent has no use for is nil. A missing chain is empty.
func othersRules(chain *nftables.Chain) (rules []*nftables.Rule, err error) {
	which := netlink.NewAttributeEncoder()
	which.String(unix.NFTA_RULE_TABLE, chain.Table.Name)
	which.String(unix.NFTA_RULE_CHAIN, chain.Name)
	request, err := which.Encode()
	if err != nil {
		return nil, err
	}
	replies, err := askNFTables(unix.NFT_MSG_GETRULE, netlink.Dump, chain.Table.Family, request)
	for _, reply := range replies {
		rule := new(nftables.Rule)
		rules = append(rules, rule)
		if handle := attribute(reply, unix.NFTA_RULE_HANDLE); len(handle) == 8 {
			rule.Handle = binary.BigEndian.Uint64(handle)
		}
		rule.UserData = attribute(reply, unix.NFTA_RULE_USERDATA)
		elements, _ := netlink.UnmarshalAttributes(attribute(reply, unix.NFTA_RULE_EXPRESSIONS)) // The kernel wrote them.
		for _, element := range elements {
			rule.Exprs = append(rule.Exprs, decodeExpression(chain.Table.Family, element.Data))
		}
	}
	return rules, unlessMissing(err)
}

func decodeExpression(family nftables.TableFamily, element []byte) (e expr.Any) {
	data := attribute(element, unix.NFTA_EXPR_DATA)
	switch unix.ByteSliceToString(attribute(element, unix.NFTA_EXPR_NAME)) {
	case "counter":
		return new(expr.Counter)
	case "log":
		return new(expr.Log)
	case "reject":
		return new(expr.Reject)
	case "cmp":
		e = new(expr.Cmp)
	case "match":
		e = new(expr.Match)
	case "immediate":
		if attribute(attribute(data, unix.NFTA_IMMEDIATE_DATA), unix.NFTA_DATA_VERDICT) != nil {
			e = new(expr.Verdict)
		}
	}
	if e == nil || expr.Unmarshal(byte(family), data, e) != nil {
		return nil
	}
	return e
}
