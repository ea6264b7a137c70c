package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/logging"
)

// longestMessage is an Event's limit.
const longestMessage = 1000

// state is a reason with its message.
type state struct{ reason, message string }

// report gathers what a pass has to say. Of its steps and its stalls, the first counts.
type report struct {
	resource *v1alpha1.CoreDNS
	status   *v1alpha1.Status

	step, stalled, available, handedBack *state
	events                               []event
	// interrupted is an error that the next pass may not meet. The status is then left as it was.
	interrupted error
}

type event struct {
	kind string
	state
}

func newReport(resource *v1alpha1.CoreDNS) *report {
	r := &report{resource: resource, status: resource.Status.DeepCopy()}
	r.status.Errors = nil
	return r
}

// progress says what is under way.
func (r *report) progress(reason, format string, args ...any) {
	if r.step == nil {
		r.step = &state{reason, printable(fmt.Sprintf(format, args...))}
	}
}

// stall says what waiting will not cure.
func (r *report) stall(reason, message string) {
	if r.warn(message); r.stalled == nil {
		r.stalled = &state{reason, printable(message)}
	}
}

// warn adds to status.errors.
func (r *report) warn(messages ...string) {
	for _, message := range messages {
		if message = printable(message); !slices.Contains(r.status.Errors, message) {
			r.status.Errors = append(r.status.Errors, message)
		}
	}
}

// tell makes an Event of something that was done.
func (r *report) tell(reason, format string, args ...any) {
	r.events = append(r.events, event{corev1.EventTypeNormal, state{reason, printable(fmt.Sprintf(format, args...))}})
}

// must reports whether a request succeeded, and stalls if the API server refused it.
func (r *report) must(err error) bool {
	if refusal := r.classify(err); refusal != nil {
		r.stall(refusal.reason, refusal.message)
	}
	return err == nil
}

// may is must for a request that DNS can do without.
func (r *report) may(err error) bool {
	if refusal := r.classify(err); refusal != nil {
		r.warn(refusal.message)
	}
	return err == nil
}

// can is may for a request on whose outcome later steps rely. Only a missing right lets the pass go on.
func (r *report) can(err error) bool {
	if err != nil && missingRight(err) == "" {
		r.interrupted = errors.Join(r.interrupted, err)
		return false
	}
	return r.may(err)
}

func (r *report) classify(err error) *state {
	if err == nil {
		return nil
	}
	if right := missingRight(err); right != "" {
		return &state{v1alpha1.ReasonMissingRight, "missing right: " + right}
	}
	_, unreachable := errors.AsType[net.Error](err)
	// A webhook that is down also gives 500, and people must hear of that.
	unwell := (apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err)) && !strings.Contains(err.Error(), "webhook")
	if unreachable || unwell || isRace(err) || errors.Is(err, context.Canceled) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) {
		r.interrupted = errors.Join(r.interrupted, err)
		return nil
	}
	return &state{v1alpha1.ReasonRejected, err.Error()}
}

func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// denial is how the API server words the refusal of any authorizer. Admission also says Forbidden, in other words.
var denial = regexp.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?`)

// missingRight names the right whose lack an error tells of, as in "update services named kube-dns in kube-system".
func missingRight(err error) string {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsForbidden(err) {
		return ""
	}
	words := denial.FindStringSubmatch(refusal.Error())
	if words == nil {
		return ""
	}
	right := words[1] + " " + strings.TrimSuffix(words[2]+"."+words[3], ".")
	if details := refusal.ErrStatus.Details; details != nil && details.Name != "" && words[1] != "create" {
		right += " named " + details.Name
	}
	if words[4] != "" {
		right += " in " + words[4]
	}
	return right
}

// printable keeps a Corefile's text, and a server's last words, from steering the terminal that shows a status.
func printable(text string) string {
	return corefile.Clip(string(logging.Printable([]byte(strings.ReplaceAll(strings.TrimSpace(text), "\n", "; ")))), longestMessage)
}

func (r *report) interval() time.Duration {
	switch {
	case r.step != nil && r.stalled == nil:
		return busyInterval
	case r.stalled != nil:
		return stalledInterval
	}
	return restInterval
}

// conclude sets the conditions.
func (r *report) conclude() {
	set := func(kind string, holds bool, s *state) {
		if s == nil {
			meta.RemoveStatusCondition(&r.status.Conditions, kind)
			return
		}
		status := metav1.ConditionFalse
		if holds {
			status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&r.status.Conditions,
			metav1.Condition{Type: kind, Status: status, Reason: s.reason, Message: s.message, ObservedGeneration: r.resource.Generation})
	}
	obstacle := cmp.Or(r.stalled, r.step)
	set(v1alpha1.ConditionReady, obstacle == nil && r.handedBack == nil, cmp.Or(obstacle, r.handedBack, &state{v1alpha1.ReasonReady, "all that the resource asks for is rolled out, and answers"}))
	set(v1alpha1.ConditionStalled, r.stalled != nil, cmp.Or(r.stalled, &state{reason: "NotStalled"}))
	set(v1alpha1.ConditionAvailable, r.status.Healthy, r.available)
	if r.resource.Spec.HandBack {
		set(v1alpha1.ConditionHandedBack, obstacle == nil, cmp.Or(obstacle, r.handedBack))
	} else {
		set(v1alpha1.ConditionHandedBack, false, nil)
	}
	r.status.ObservedGeneration = r.resource.Generation
}

// news are the Events for how the status differs from the last one.
func (r *report) news() (events []event) {
	for _, message := range r.status.Errors {
		if !slices.Contains(r.resource.Status.Errors, message) {
			reason := "Warning"
			if r.stalled != nil && r.stalled.message == message {
				reason = r.stalled.reason
			}
			events = append(events, event{corev1.EventTypeWarning, state{reason, message}})
		}
	}
	before := meta.FindStatusCondition(r.resource.Status.Conditions, v1alpha1.ConditionReady)
	if now := meta.FindStatusCondition(r.status.Conditions, v1alpha1.ConditionReady); r.stalled == nil && (before == nil || before.Reason != now.Reason) {
		events = append(events, event{corev1.EventTypeNormal, state{now.Reason, now.Message}})
	}
	return events
}

// publish writes the status if it has changed, and the Events.
func (o *operator) publish(ctx context.Context, r *report) error {
	r.conclude()
	events := append(r.events, r.news()...)
	if !equality.Semantic.DeepEqual(r.status, &r.resource.Status) {
		r.resource.Status = *r.status
		if err := o.client.Status().Update(ctx, r.resource); err != nil {
			return err
		}
	}
	for _, e := range events {
		log.FromContext(ctx).Info(e.message, "reason", e.reason)
		now := metav1.Now()
		err := o.client.Create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: r.resource.Namespace, GenerateName: r.resource.Name + "."},
			InvolvedObject: corev1.ObjectReference{
				APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.Kind, Namespace: r.resource.Namespace, Name: r.resource.Name, UID: r.resource.UID,
			},
			Type: e.kind, Reason: e.reason, Message: e.message,
			Source: corev1.EventSource{Component: v1alpha1.ManagedBy}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
		})
		if r.resource.Namespace == v1alpha1.Namespace && (err == nil || missingRight(err) != "") {
			o.eventDenial = err
		}
	}
	return nil
}
