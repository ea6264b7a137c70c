// Package keep holds objects in the shape that is wanted, and remembers how it found those that were somebody else's.
package keep

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

// Outcome is what Apply did.
type Outcome int

// The outcomes.
const (
	Unchanged Outcome = iota
	Changed
	// Repaired is a change back to what was last applied.
	Repaired
)

// Keeper writes objects. It is not for concurrent use.
//
// It replaces an object's content, and does not merge it as server-side apply would: a field that somebody has added is
// drift too, and the kops manifest grants no right to patch most objects.
type Keeper struct {
	client client.Client
	// last spares a request for an object that differs from the wanted one only by the API server's defaults.
	last map[string]application
}

type digest [sha256.Size]byte

// application is a wanted object, and what the API server made of it.
type application struct{ wanted, live digest }

// New makes a Keeper.
func New(c client.Client) *Keeper { return &Keeper{client: c, last: map[string]application{}} }

// Ours reports whether a Keeper has written the object. Either mark will do, so that to strip one is only drift.
func Ours(object client.Object) bool {
	_, listed := object.GetAnnotations()[keysAnnotation]
	return listed || object.GetLabels()[v1alpha1.ManagedByLabel] == v1alpha1.ManagedBy
}

// Ignored reports whether people have asked for the object to be left alone.
func Ignored(object client.Object) bool {
	_, ignored := object.GetAnnotations()[v1alpha1.IgnoreAnnotation]
	return ignored
}

// Key names an object, as in Service.kube-dns.
func Key(object client.Object) string {
	return reflect.TypeOf(object).Elem().Name() + "." + object.GetName()
}

// Get reads the object that is of the same type and name as another. It gives nil if there is none.
func Get[T client.Object](ctx context.Context, c client.Reader, like T) (live T, err error) {
	found := blank(like)
	if err := c.Get(ctx, client.ObjectKeyFromObject(like), found); err != nil {
		return live, client.IgnoreNotFound(err)
	}
	return found, nil
}

func blank[T client.Object](like T) T {
	return reflect.New(reflect.TypeOf(like).Elem()).Interface().(T)
}

// Absent is true of nil, with a type or without.
func Absent(object client.Object) bool { return object == nil || reflect.ValueOf(object).IsNil() }

// Apply makes live, which is nil if there is none, into what is wanted. It fails with a conflict if live is out of date.
func (k *Keeper) Apply(ctx context.Context, wanted, live client.Object) (Outcome, error) {
	if !Absent(live) && Ignored(live) {
		return Unchanged, nil
	}
	key, now := Key(wanted), application{wanted: digestOf(wanted)}
	before := k.last[key]
	if !Absent(live) {
		if now.live = digestOf(live); now == before {
			return Unchanged, nil
		}
	}
	next, err := merge(wanted, live)
	switch {
	case err != nil:
	case Absent(live):
		err = k.client.Create(ctx, next)
	case digestOf(next) != now.live:
		// Without the right to update, only the defaults can be told from a difference.
		if err = k.client.Update(ctx, next); apierrors.IsForbidden(err) && within(contentOf(next), contentOf(live)) {
			next, err = live, nil
		}
	}
	if err != nil {
		return Unchanged, err
	}
	k.last[key] = application{now.wanted, digestOf(next)}
	switch {
	case !Absent(live) && next.GetResourceVersion() == live.GetResourceVersion():
		return Unchanged, nil
	case now.wanted == before.wanted:
		return Repaired, nil
	}
	return Changed, nil
}

// Preview asks the API server whether it would accept Apply.
func (k *Keeper) Preview(ctx context.Context, wanted, live client.Object) error {
	next, err := merge(wanted, live)
	switch {
	case err != nil:
		return err
	case Absent(live):
		return k.client.Create(ctx, next, client.DryRunAll)
	}
	return k.client.Update(ctx, next, client.DryRunAll)
}

// Delete removes the very object that was read.
func (k *Keeper) Delete(ctx context.Context, live client.Object, options ...client.DeleteOption) error {
	if Ignored(live) {
		return nil
	}
	delete(k.last, Key(live))
	return client.IgnoreNotFound(k.client.Delete(ctx, live, append(options, client.Preconditions{UID: new(live.GetUID())})...))
}

func digestOf(object client.Object) digest {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(contentOf(object)) // It came from JSON.
	return digest(hash.Sum(nil))
}
