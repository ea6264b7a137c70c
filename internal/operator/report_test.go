package operator

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

func TestWhatAnErrorDoesToAPass(t *testing.T) {
	services := schema.GroupResource{Resource: "services"}
	forbidden := func(name, why string) error { return apierrors.NewForbidden(services, name, errors.New(why)) }
	const interrupted = "interrupted"
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"a missing right": {forbidden("kube-dns", `User "u" cannot update resource "services" in API group "" in the namespace "kube-system"`),
			"MissingRight: missing right: update services named kube-dns in kube-system"},
		"one for the cluster":    {forbidden("", `User "u" cannot list resource "coredns" in API group "addons.x-k8s.io"`), "MissingRight: missing right: list coredns.addons.x-k8s.io"},
		"a quota":                {forbidden("kube-dns", "exceeded quota"), `RejectedByAPIServer: services "kube-dns" is forbidden: exceeded quota`},
		"a webhook that is down": {apierrors.NewInternalError(errors.New("failed calling webhook")), "RejectedByAPIServer: Internal error occurred: failed calling webhook"},
		"etcd is down":           {apierrors.NewInternalError(errors.New("no leader")), interrupted},
		"another writer":         {apierrors.NewConflict(services, "kube-dns", errors.New("changed")), interrupted},
		"no connection":          {&net.OpError{Op: "dial", Err: errors.New("refused")}, interrupted},
	} {
		t.Run(name, func(t *testing.T) {
			r, got := newReport(new(v1alpha1.CoreDNS)), ""
			if r.must(c.err); r.interrupted != nil {
				got = interrupted
			}
			if r.stalled != nil {
				got += r.stalled.reason + ": " + r.stalled.message
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestConditionsAndEvents(t *testing.T) {
	var (
		rolling  = func(p *pass) { p.progress(v1alpha1.ReasonRollingOut, "1 of 2") }
		typo     = func(p *pass) { p.stall(v1alpha1.ReasonInvalidCorefile, "typo") }
		handBack = func(p *pass) { p.spec.HandBack = true }
		// again starts the next pass, from the status of this one.
		again = func(p *pass) { p.conclude(); p.resource.Status = *p.status; p.report = newReport(p.resource) }
	)
	decisions[string]{
		"at rest":               {nil, "Ready=True Stalled=False Normal/Ready"},
		"still at rest":         {with(again), "Ready=True Stalled=False"},
		"a step":                {with(rolling), "Ready=False Stalled=False Normal/RollingOut"},
		"a stall beats a step":  {with(rolling, typo), "Ready=False Stalled=True Warning/InvalidCorefile"},
		"the same stall":        {with(typo, again, typo), "Ready=False Stalled=True"},
		"a warning stops none":  {with(again, func(p *pass) { p.warn("odd", "odd") }), "Ready=True Stalled=False Warning/Warning"},
		"handing back":          {with(handBack, rolling), "Ready=False Stalled=False HandedBack=False Normal/RollingOut"},
		"handed back":           {with(handBack, func(p *pass) { p.handedBack = &state{reason: "Restored"} }), "Ready=False Stalled=False HandedBack=True Normal/Restored"},
		"no longer handed back": {with(handBack, rolling, again, func(p *pass) { p.spec.HandBack = false }), "Ready=True Stalled=False Normal/Ready"},
	}.run(t, func(p *pass) string {
		var told []string
		p.conclude()
		for _, c := range p.status.Conditions {
			told = append(told, fmt.Sprintf("%s=%s", c.Type, c.Status))
		}
		for _, e := range p.news() {
			told = append(told, e.kind+"/"+e.reason)
		}
		return strings.Join(told, " ")
	})
}

func TestMessagesStayText(t *testing.T) {
	r := newReport(new(v1alpha1.CoreDNS))
	r.warn("a\n\x1b[2J" + strings.Repeat("b", 2*longestMessage))
	if got := r.status.Errors[0]; !strings.HasPrefix(got, `a; \x1b[2J`) || len(got) > 1024 {
		t.Errorf("got %d bytes: %.30q", len(got), got)
	}
}
