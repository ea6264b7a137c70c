package host

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/userdata"
	"golang.org/x/sys/unix"
)

// InstallRules replaces whatever rules an earlier agent has left, in one step, and keeps the leases.
func (l Layout) InstallRules() error {
	return eachFamily("installing the rules", func(conn *nftables.Conn, f family) error {
		if len(f.among(l.Addresses)) == 0 {
			return nil
		}
		if err := l.ruleset(f).install(0); err != nil {
			return err
		}
		_, err := l.openFirewall(conn, f)
		return errors.Join(err, l.removeLeftovers(conn, f))
	})
}

// RepairRules installs the rules if some are missing, if they are an older agent's, or if they have given no lease to an
// address that has earned one within half a lease. A younger agent's are otherwise left, so that overlapping agents do not fight.
func (l Layout) RepairRules(renewed []netip.Addr) (changed bool, err error) {
	began := time.Now()
	err = eachFamily("repairing the rules", func(conn *nftables.Conn, f family) error {
		if len(f.among(l.Addresses)) == 0 {
			return nil
		}
		// Reading takes several steps. If a successor installs its rules between two, they would look damaged.
		before, err := generation()
		if err != nil {
			return err
		}
		leases, err := l.leases(conn, f)
		if err != nil {
			return err
		}
		if time.Since(began) > Lease/2 { // After such a stall, a lease may have ended in the ordinary way.
			renewed = nil
		}
		wanted := l.ruleset(f)
		current, err := wanted.isCurrent(conn)
		if err != nil {
			return err
		}
		if !current || slices.ContainsFunc(f.among(renewed), func(a netip.Addr) bool { return !slices.Contains(leases, a) }) {
			if err := wanted.install(before); err == nil {
				changed = true
			} else if !errors.Is(err, unix.ERESTART) { // The change that was in the way brings another check.
				return err
			}
		}
		opened, err := l.openFirewall(conn, f)
		changed = changed || opened
		return errors.Join(err, l.removeLeftovers(conn, f))
	})
	return changed, err
}

// RemoveRules removes the rules of both families, whatever their addresses.
func (l Layout) RemoveRules() error {
	return eachFamily("removing the rules", func(conn *nftables.Conn, f family) error {
		if err := l.closeFirewall(conn, f, ""); err != nil {
			return err
		}
		conn.DelTable(l.table(f))
		return unlessMissing(conn.Flush())
	})
}

// Leased returns the addresses at which some agent answers.
func (l Layout) Leased() (addresses []netip.Addr, err error) {
	err = eachFamily("reading the rules", func(conn *nftables.Conn, f family) error {
		leases, err := l.leases(conn, f)
		addresses = append(addresses, leases...)
		return err
	})
	return addresses, err
}

func (l Layout) leases(conn *nftables.Conn, f family) (addresses []netip.Addr, err error) {
	set, err := conn.GetSetByName(l.table(f), leased)
	if err != nil {
		return nil, unlessMissing(err)
	}
	elements, err := conn.GetSetElements(set)
	for _, element := range elements {
		address, _ := netip.AddrFromSlice(element.Key)
		addresses = append(addresses, address)
	}
	return addresses, err
}

func eachFamily(doing string, work func(*nftables.Conn, family) error) error {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	defer func() { _ = conn.CloseLasting() }()
	for _, f := range families() {
		err = cmp.Or(err, work(conn, f))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	return nil
}

func unlessMissing(err error) error {
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

func (r *ruleset) install(ifGeneration uint32) error {
	if err := r.write(ifGeneration, (*transaction).deleteRules); err == nil || errors.Is(err, unix.ERESTART) {
		return err
	}
	// A set or chain may be there with other properties. Starting afresh costs the leases, for one heartbeat.
	return r.write(ifGeneration, func(t *transaction) {
		t.deleteTable()
		t.addTable()
	})
}

func (r *ruleset) write(ifGeneration uint32, empty func(*transaction)) error {
	t := &transaction{table: r.table, ifGeneration: ifGeneration}
	t.addTable()
	empty(t)
	for _, set := range r.sets {
		t.addSet(set)
	}
	for _, chain := range r.chains {
		t.addChain(chain)
	}
	for _, rule := range r.rules {
		t.addRule(rule, fmt.Sprintf(commentFormat, len(r.rules), r.born.UnixMilli()))
	}
	return t.commit()
}

// commentFormat is on every rule, so that any agent can tell whether another's rules are all there, and how old.
const commentFormat = "one of %d, by the agent of %d"

func (r *ruleset) isCurrent(conn *nftables.Conn) (bool, error) {
	var found []*nftables.Rule
	for _, chain := range r.chains {
		rules, err := conn.GetRules(r.table, &nftables.Chain{Name: chain.name})
		if err != nil {
			return false, err
		}
		found = append(found, rules...)
	}
	return len(found) > 0 && !slices.ContainsFunc(found, func(rule *nftables.Rule) bool {
		var count, born int64
		_, err := fmt.Sscanf(commentOf(rule), commentFormat, &count, &born)
		outdated := born < r.born.UnixMilli() || born == r.born.UnixMilli() && count != int64(len(r.rules))
		return err != nil || count != int64(len(found)) || outdated
	}), nil
}

func withComment(text string) []byte { return userdata.AppendString(nil, userdata.TypeComment, text) }
