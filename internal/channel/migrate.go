package channel

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coredns/caddy/caddyfile"
	"github.com/coredns/corefile-migration/migration"
	"github.com/coredns/corefile-migration/migration/corefile"
)

// Migrate rewrites a Corefile of one release of CoreDNS for another, older or newer. One that needs no change comes
// back as it is, with its comments.
func Migrate(text, from, to string) (string, error) {
	from, to = strings.TrimPrefix(from, "v"), strings.TrimPrefix(to, "v")
	if from == to {
		return text, nil
	}
	migrated, err := migrate(text, from, to)
	if err != nil {
		return "", fmt.Errorf("the Corefile cannot be migrated from CoreDNS %q to %q: %w", from, to, err)
	}
	return migrated, nil
}

func migrate(text, from, to string) (migrated string, err error) {
	for _, version := range []string{from, to} {
		if !slices.Contains(migration.ValidVersions(), version) {
			return "", fmt.Errorf("%q is no known release", version)
		}
	}
	defer func() {
		if recover() != nil { // The library's parser trusts the braces.
			err = errors.New("it is not made of server blocks")
		}
	}()
	parsed, err := corefile.New(text)
	if err != nil {
		return "", err
	}
	reprinted := parsed.ToString()
	if compare(from, to) < 0 {
		migrated, err = migration.Migrate(from, to, text, false)
	} else {
		migrated, err = migration.MigrateDown(from, to, text)
	}
	switch {
	case err != nil:
		return "", err
	case migrated == reprinted:
		return text, nil
	case !slices.EqualFunc(lines(text), lines(reprinted), slices.Equal):
		return "", errors.New("it needs changes, and has syntax that the migration would damage; write it for the new release yourself")
	}
	return migrated, nil
}

// lines gives the words of each line, which is all that a Corefile's meaning depends on.
func lines(text string) (all [][]string) {
	lexer := caddyfile.NewDispenser("", strings.NewReader(text))
	for lexer.Next() {
		if lexer.Val() != "{" && lexer.Val() != "}" {
			all = append(all, append([]string{lexer.Val()}, lexer.RemainingArgs()...))
		}
	}
	return all
}
