package host

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/google/nftables/xt"
	"golang.org/x/sys/unix"
)

func iptablesChain(f family, table, name string) *nftables.Chain {
	return &nftables.Chain{Table: &nftables.Table{Family: f.TableFamily, Name: table}, Name: name}
}

func isIPTables(chain *nftables.Chain) bool {
	return chain.Table.Family != nftables.TableFamilyINet && (chain.Name == "INPUT" || chain.Name == "OUTPUT")
}

// firewallChains finds the input and output chains of iptables-nft, firewalld and nftables.conf. In the families ip and
// ip6 it goes by their usual names, since kube-proxy keeps several chains there for each Service.
func firewallChains(conn *nftables.Conn, f family) ([]*nftables.Chain, error) {
	chains, err := conn.ListChainsOfTableFamily(nftables.TableFamilyINet)
	for _, name := range []string{"INPUT", "OUTPUT", "input", "output"} {
		if chain, err := conn.ListChain(iptablesChain(f, "filter", name).Table, name); err == nil {
			chains = append(chains, chain)
		}
	}
	return slices.DeleteFunc(chains, func(c *nftables.Chain) bool {
		return c.Hooknum == nil || c.Type != nftables.ChainTypeFilter || !slices.Contains(firewallHooks(), int(*c.Hooknum))
	}), err
}

func (l Layout) openNFTables(conn *nftables.Conn, f family) (changed bool, err error) {
	chains, err := firewallChains(conn, f)
	for _, chain := range chains {
		opened, chainErr := l.openChain(conn, f, chain)
		changed, err = changed || opened, errors.Join(err, chainErr)
	}
	return changed, err
}

func (l Layout) openChain(conn *nftables.Conn, f family, chain *nftables.Chain) (changed bool, err error) {
	present, err := othersRules(chain)
	if err != nil {
		return false, fmt.Errorf("the firewall's chain %s: %w", chain.Name, err)
	}
	var comments []string
	for _, rule := range present {
		comments = append(comments, commentOf(rule))
	}
	missing := l.missingOpenings(f, int(*chain.Hooknum), comments)
	// The chains of iptables are everybody's. Any other is entered only at need.
	if shared := isIPTables(chain) && len(present) > 0; len(missing) == 0 || !shared && !dropsByDefault(chain, present) {
		return false, nil
	}
	if isLocked(conn, chain.Table) {
		if acceptsPort(conn, chain.Table, missing[0].port) {
			return false, nil
		}
		return false, &Blocked{Table: chain.Table.Name, Port: missing[0].port}
	}
	for _, o := range missing {
		conn.InsertRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: o.expressions(f, chain), UserData: withComment(o.comment)})
	}
	if err := conn.Flush(); err != nil {
		return false, fmt.Errorf("the firewall's chain %s: %w", chain.Name, err)
	}
	return true, nil
}

func (o opening) expressions(f family, chain *nftables.Chain) phrase {
	anyPort := [2]uint16{0, math.MaxUint16}
	side, port, from, to := f.destination, destinationPort(), anyPort, [2]uint16{o.port, o.port}
	if o.hook == unix.NF_INET_LOCAL_OUT {
		side, port, from, to = f.source, sourcePort(), to, from
	}
	if !isIPTables(chain) {
		var ofFamily phrase
		if chain.Table.Family == nftables.TableFamilyINet { // In any other, nft could not list it.
			ofFamily = f.match()
		}
		return slices.Concat(ofFamily, side.isAddress(o.address), o.match(), port.is(o.port), accept())
	}
	// This is as the oldest iptables-nft writes it, which refuses a whole table for one rule that it cannot read.
	ports := &expr.Match{Name: o.name, Info: &xt.Udp{SrcPorts: from, DstPorts: to}}
	if o.protocol == tcp() {
		ports.Info = &xt.Tcp{SrcPorts: from, DstPorts: to}
	}
	return slices.Concat(o.match(), side.isAddress(o.address), phrase{ports, &expr.Counter{}}, accept())
}

// dropsByDefault reports whether the policy drops, or the last rule does so whatever the packet, as firewalld's does.
func dropsByDefault(chain *nftables.Chain, rules []*nftables.Rule) (drops bool) {
	if drops = chain.Policy != nil && *chain.Policy == nftables.ChainPolicyDrop; drops || len(rules) == 0 {
		return drops
	}
	for _, e := range rules[len(rules)-1].Exprs {
		switch e := e.(type) {
		case *expr.Counter, *expr.Log:
		case *expr.Reject:
			drops = true
		case *expr.Verdict:
			drops = e.Kind == expr.VerdictDrop
		default:
			return false
		}
	}
	return drops
}

// isLocked reports whether only the process that made a table may change it, as with firewalld from 2.2 on.
func isLocked(conn *nftables.Conn, table *nftables.Table) bool {
	const owner = 2 // NFT_TABLE_F_OWNER. Package nftables reads the flags in the machine's byte order.
	found, err := conn.ListTableOfFamily(table.Name, table.Family)
	return err == nil && (found.Flags|bits.ReverseBytes32(found.Flags))&owner != 0
}

// acceptsPort reports whether somebody has given a table rules that accept the port over UDP and TCP.
func acceptsPort(conn *nftables.Conn, table *nftables.Table, port uint16) bool {
	var overUDP, overTCP bool
	chains, _ := conn.ListChainsOfTableFamily(table.Family) // What cannot be read counts as closed.
	for _, chain := range chains {
		if chain.Table.Name != table.Name {
			continue
		}
		rules, _ := othersRules(chain)
		for _, rule := range rules {
			// A rule that names one protocol does nothing for the other.
			if compares(rule, number(port)) && accepts(rule) {
				overUDP = overUDP || !compares(rule, []byte{tcp().number})
				overTCP = overTCP || !compares(rule, []byte{udp().number})
			}
		}
	}
	return overUDP && overTCP
}

func compares(rule *nftables.Rule, value []byte) bool {
	return slices.ContainsFunc(rule.Exprs, func(e expr.Any) bool {
		compare, ok := e.(*expr.Cmp)
		return ok && compare.Op == expr.CmpOpEq && bytes.Equal(compare.Data, value)
	})
}

func accepts(rule *nftables.Rule) bool {
	return slices.ContainsFunc(rule.Exprs, func(e expr.Any) bool {
		verdict, ok := e.(*expr.Verdict)
		return ok && verdict.Kind == expr.VerdictAccept
	})
}

func closeNFTables(conn *nftables.Conn, f family, chosen func(comment string) bool) error {
	chains, err := firewallChains(conn, f)
	if err != nil {
		return err
	}
	return deleteRules(conn, chains, func(rule *nftables.Rule) bool { return chosen(commentOf(rule)) })
}

func deleteRules(conn *nftables.Conn, chains []*nftables.Chain, chosen func(*nftables.Rule) bool) error {
	for _, chain := range chains {
		present, err := othersRules(chain)
		if err != nil {
			return err
		}
		for _, rule := range present {
			if !chosen(rule) {
				continue
			}
			if err := conn.DelRule(&nftables.Rule{Table: chain.Table, Chain: chain, Handle: rule.Handle}); err != nil {
				return err
			}
		}
	}
	return conn.Flush()
}

// commentOf also finds a comment that has been through iptables-save and -restore, which make it a match.
func commentOf(rule *nftables.Rule) string {
	for _, e := range rule.Exprs {
		if match, ok := e.(*expr.Match); ok {
			if comment, ok := match.Info.(*xt.Comment); ok {
				return string(*comment)
			}
		}
	}
	comment, _ := userdata.GetString(rule.UserData, userdata.TypeComment)
	return comment
}
