package host

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/google/nftables/xt"
)

// An accept in our table cannot overrule a drop in another, and untracked packets are never "established". So the
// agent also puts rules at the head of iptables' INPUT and OUTPUT, which it can reach where iptables runs on nftables.
// They are written as the oldest iptables-nft writes them, since it refuses a whole table for one rule it cannot read.

const firewallInput, firewallOutput = "INPUT", "OUTPUT"

func iptablesChain(f family, table, name string) *nftables.Chain {
	return &nftables.Chain{Table: &nftables.Table{Family: f.TableFamily, Name: table}, Name: name}
}

func (l Layout) firewallPrefix() string { return "keeldns " + l.Link + ": " }

func (l Layout) firewallRules(f family, chain *nftables.Chain) (rules []*nftables.Rule) {
	for _, address := range f.among(l.Addresses) {
		for _, p := range protocols() {
			anyPort := [2]uint16{0, math.MaxUint16}
			side, port, from, to := f.destination, l.ListenPort, anyPort, [2]uint16{l.ListenPort, l.ListenPort}
			if chain.Name == firewallOutput {
				side, port, from, to = f.source, l.Port, [2]uint16{l.Port, l.Port}, anyPort
			}
			ports := &expr.Match{Name: p.name, Info: &xt.Udp{SrcPorts: from, DstPorts: to}}
			if p == tcp() {
				ports.Info = &xt.Tcp{SrcPorts: from, DstPorts: to}
			}
			rules = append(rules, &nftables.Rule{
				Table: chain.Table, Chain: chain,
				Exprs:    slices.Concat(p.match(), side.isAddress(address), phrase{ports, &expr.Counter{}}, accept()),
				UserData: withComment(fmt.Sprintf("%s%s %s %d", l.firewallPrefix(), address, p.name, port)),
			})
		}
	}
	return rules
}

// openFirewall adds the rules that are missing, to those of the chains that exist.
func (l Layout) openFirewall(conn *nftables.Conn, f family) (changed bool, err error) {
	for _, name := range []string{firewallInput, firewallOutput} {
		chain := iptablesChain(f, "filter", name)
		present, err := conn.GetRules(chain.Table, chain)
		if err != nil {
			return changed, err
		}
		missing := slices.DeleteFunc(l.firewallRules(f, chain), func(wanted *nftables.Rule) bool {
			return slices.ContainsFunc(present, func(rule *nftables.Rule) bool { return commentOf(rule) == commentOf(wanted) })
		})
		if len(missing) == 0 || len(present) == 0 && !dropsByDefault(conn, chain) {
			continue
		}
		for _, rule := range missing {
			conn.InsertRule(rule)
		}
		if err := conn.Flush(); err != nil {
			return changed, fmt.Errorf("iptables' chain %s: %w", name, err)
		}
		changed = true
	}
	return changed, nil
}

func dropsByDefault(conn *nftables.Conn, chain *nftables.Chain) bool {
	found, err := conn.ListChain(chain.Table, chain.Name)
	return err == nil && found.Policy != nil && *found.Policy == nftables.ChainPolicyDrop
}

func (l Layout) closeFirewall(conn *nftables.Conn, f family) error {
	return deleteFromIPTables(conn, f, "filter", []string{firewallInput, firewallOutput}, func(rule *nftables.Rule) bool {
		return strings.HasPrefix(commentOf(rule), l.firewallPrefix())
	})
}

func deleteFromIPTables(conn *nftables.Conn, f family, table string, chains []string, chosen func(*nftables.Rule) bool) error {
	for _, name := range chains {
		chain := iptablesChain(f, table, name)
		present, err := conn.GetRules(chain.Table, chain)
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
