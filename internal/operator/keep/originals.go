package keep

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

// Originals are other people's objects as they were before they were taken over.
type Originals struct {
	keeper *Keeper
	// stored has no resource version until it has been created.
	stored *corev1.ConfigMap
}

// Originals reads them.
func (k *Keeper) Originals(ctx context.Context) (*Originals, error) {
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.Namespace, Name: v1alpha1.OriginalsName}}
	err := k.client.Get(ctx, client.ObjectKeyFromObject(stored), stored)
	return &Originals{k, stored}, client.IgnoreNotFound(err)
}

// Original gives the object of the same type and name as another, or nil if none was taken over.
func Original[T client.Object](o *Originals, like T) (original T, err error) {
	text, found := o.stored.Data[dataKey(like)]
	if !found {
		return original, nil
	}
	read := blank(like)
	if err := json.Unmarshal([]byte(text), read); err != nil {
		return original, fmt.Errorf("the key %s of the ConfigMap %s is damaged: %w", dataKey(like), v1alpha1.OriginalsName, err)
	}
	return read, nil
}

// Note saves those of the objects that are somebody else's, and are not saved yet.
func (o *Originals) Note(ctx context.Context, objects ...client.Object) error {
	data := snapshot(objects)
	maps.Copy(data, o.stored.Data)
	return o.store(ctx, data)
}

// Renew saves those of the objects that are somebody else's, in place of what was saved of them.
func (o *Originals) Renew(ctx context.Context, objects ...client.Object) error {
	data := map[string]string{}
	maps.Copy(data, o.stored.Data)
	maps.Copy(data, snapshot(objects))
	return o.store(ctx, data)
}

func snapshot(objects []client.Object) map[string]string {
	data := map[string]string{}
	for _, object := range objects {
		if !Absent(object) && !Ours(object) {
			text, _ := json.Marshal(contentOf(object)) // It came from JSON.
			data[dataKey(object)] = string(text)
		}
	}
	return data
}

func (o *Originals) store(ctx context.Context, data map[string]string) (err error) {
	if maps.Equal(data, o.stored.Data) {
		return nil
	}
	next := o.stored.DeepCopy()
	if next.Data = data; next.ResourceVersion == "" {
		err = o.keeper.client.Create(ctx, next)
	} else {
		err = o.keeper.client.Update(ctx, next)
	}
	if err == nil {
		o.stored = next
	}
	return err
}

// Release gives up an object of ours: it becomes what it was, or goes if there was none.
func (o *Originals) Release(ctx context.Context, live client.Object) error {
	original, err := Original(o, live)
	if err != nil {
		return err
	} else if original == nil {
		return o.keeper.Delete(ctx, live)
	}
	if err := o.keeper.Restore(ctx, original, live); err != nil {
		return err
	}
	data := maps.Clone(o.stored.Data)
	delete(data, dataKey(live))
	return o.store(ctx, data)
}

// Discard forgets them all.
func (o *Originals) Discard(ctx context.Context) error {
	if o.stored.ResourceVersion == "" {
		return nil
	}
	return o.keeper.Delete(ctx, o.stored)
}

// Restore makes live, which is nil if there is none, into its original. It is then no longer ours.
func (k *Keeper) Restore(ctx context.Context, original, live client.Object) error {
	delete(k.last, Key(original))
	if Absent(live) {
		original.SetOwnerReferences(nil) // An owner that has gone would take it along.
		return k.client.Create(ctx, original)
	}
	next, err := withContent(live, original)
	if err != nil || Ignored(live) {
		return err
	}
	next.SetLabels(original.GetLabels())
	next.SetAnnotations(original.GetAnnotations())
	return k.client.Update(ctx, next)
}

// dataKey has no colon, which a ClusterRole's name may have and a ConfigMap's key may not.
func dataKey(object client.Object) string { return strings.ReplaceAll(Key(object), ":", "_") }
