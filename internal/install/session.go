// Package install is what render, install and uninstall do: it reads a user's file, puts the operator and its resource
// into a cluster, follows them until DNS answers, and takes them out again.
package install

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keeldns/keeldns/internal/ask"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/terminal"
)

// manager is the name under which the API server records our fields.
const manager = "keeldns-install"

// tidyTime bounds what is undone after a failure, when the command's own time may be up.
const tidyTime = 5 * time.Second

// Options are those that install and uninstall share.
type Options struct {
	// DryRun stops after the plan.
	DryRun bool
	// Force goes on even though pods would be left without DNS.
	Force bool
}

// Session is one command's work on one cluster.
type Session struct {
	client *kube.Client
	out    terminal.Printer
	Options

	// home is the operator's namespace, once the cluster has been inspected.
	home  string
	began time.Time
	// said is the last line of progress.
	said string
}

// NewSession starts the clock by which progress is told.
func NewSession(client *kube.Client, out terminal.Printer, options Options) *Session {
	return &Session{client: client, out: out, Options: options, began: time.Now()}
}

func (s *Session) heading(format string, args ...any) { s.out.Line(terminal.Bold.Of(format, args...)) }

func warn(out terminal.Printer, warnings ...string) {
	for _, warning := range warnings {
		out.Line(terminal.Yellow.Of("warning: "), terminal.Plain.Of("%s", warning))
	}
}

func (s *Session) warn(format string, args ...any) { warn(s.out, fmt.Sprintf(format, args...)) }

// endsDryRun says so, if that is what the plan is.
func (s *Session) endsDryRun() bool {
	if s.DryRun {
		s.out.Linef("This was a dry run: nothing was changed.")
	}
	return s.DryRun
}

// progress prints a line, unless it is the same as the last.
func (s *Session) progress(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); line != s.said {
		s.said = line
		s.out.Line(terminal.Dim.Of("%4.0fs  ", time.Since(s.began).Seconds()), terminal.Plain.Of("%s", line))
	}
}

// await polls until look has no complaint, and shows each as progress. A failure ends the wait.
// It rides out an API server that is away for a while, but not one that refuses.
func (s *Session) await(ctx context.Context, look func(context.Context) error) error {
	var failed bool
	err := ask.Until(ctx, func(ctx context.Context) error {
		err := look(ctx)
		if _, failed = errors.AsType[failure](err); failed || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return ask.GiveUp(err)
		}
		if err != nil && ctx.Err() == nil {
			s.progress("%s", err)
		}
		return err
	})
	switch {
	case err == nil || failed || ctx.Err() == nil:
		return err
	case errors.Is(ctx.Err(), context.Canceled):
		return fmt.Errorf("interrupted: %w", err)
	}
	return fmt.Errorf("--timeout ran out: %w", err)
}

// failure is a complaint that no wait would mend.
type failure struct{ error }

// find is Get, with nil for an object that is not there.
func find[T any](ctx context.Context, s *Session, r kube.Resource[T], namespace, name string) (*T, error) {
	object, err := r.Get(ctx, s.client, namespace, name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
