package host

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/google/nftables"
)

// usesLegacy avoids asking for a table of iptables-legacy on a host that has none, since asking makes one.
func usesLegacy(conn *nftables.Conn, f family) bool {
	names, err := os.ReadFile(f.legacy().names)
	if !errors.Is(err, fs.ErrPermission) {
		return slices.Contains(strings.Fields(string(names)), "filter")
	}
	// Only root may read that. But the kubelet keeps a rule in IPv4's INPUT, with the kind of iptables that the host has.
	chain := iptablesChain(family{TableFamily: nftables.TableFamilyIPv4}, "filter", "INPUT")
	rules, err := conn.GetRules(chain.Table, chain)
	return err == nil && len(rules) == 0
}

func (l Layout) openLegacy(conn *nftables.Conn, f family) (changed bool, err error) {
	if !usesLegacy(conn, f) {
		return false, nil
	}
	t, err := f.legacy().read("filter")
	if err != nil || t.Size == 0 {
		return false, err
	}
	added := map[int][][]byte{}
	for _, hook := range firewallHooks() {
		rules := t.chain(hook)
		if policy, _ := t.verdict(rules[len(rules)-1].bytes); len(rules) == 1 && policy == verdictAccept {
			continue
		}
		var comments []string
		for _, rule := range rules {
			comments = append(comments, t.comment(rule.bytes))
		}
		for _, o := range l.missingOpenings(f, hook, comments) {
			added[hook] = append(added[hook], t.encode(o))
		}
	}
	return t.edit(added, func([]byte) bool { return false })
}

func closeLegacy(conn *nftables.Conn, f family, chosen func(comment string) bool) error {
	return deleteFromLegacy(conn, f, "filter", func(rule []byte) bool { return chosen(f.legacy().comment(rule)) })
}

func deleteFromLegacy(conn *nftables.Conn, f family, table string, chosen func(rule []byte) bool) error {
	if !usesLegacy(conn, f) {
		return nil
	}
	t, err := f.legacy().read(table)
	if err == nil {
		_, err = t.edit(nil, chosen)
	}
	return err
}
