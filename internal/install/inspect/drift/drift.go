// Package drift compares live objects with what their release applied, and restores them.
//
// A stored release goes in, and its missing or changed objects come out. Only the fields that the release
// sets count, and secret values are redacted. Find writes nothing; Fix does.
package drift

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/conceal"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/inventory"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Object is one object that is not as it was applied.
type Object struct {
	Name    string  `json:"object"`
	Missing bool    `json:"missing,omitempty"`
	Fields  []Field `json:"fields,omitempty"`

	// desired is the manifest without the fields that other controllers manage.
	desired *unstructured.Unstructured
	of      *release.Release
}

// Field is one field that was changed. Its values are JSON, shortened, or "" where there is none.
type Field struct {
	Path    string `json:"path"`
	Applied string `json:"applied"`
	Live    string `json:"live"`
	// Manager is the field manager that wrote the live value. It is empty for a field that was removed.
	Manager string `json:"manager,omitempty"`
}

// String names the object and what happened to it, without any value.
func (o Object) String() string {
	if o.Missing {
		return o.Name + " is missing"
	}
	var parts []string
	for _, field := range o.Fields {
		parts = append(parts, strings.TrimSuffix(field.Path+" by "+field.Manager, " by "))
	}
	return o.Name + " was changed: " + strings.Join(parts, ", ")
}

// LostRelease reports a release whose record is missing, so that its objects are unknown.
func LostRelease(ref release.Ref) Object {
	return Object{Name: "release " + ref.String(), Missing: true}
}

// Find lists a release's objects that have drifted, in the order in which they are applied. Only
// the fields that the release sets count, and of those none that an exception names. The redactor, which may be nil,
// knows its secret values.
func Find(ctx context.Context, cluster *kube.Cluster, release *release.Release, redactor *values.Redactor, exceptions ...api.DriftException) ([]Object, error) {
	f := &finder{cluster: cluster, release: release, exceptions: exceptions, secrets: conceal.New(redactor)}
	f.secrets.AddData(release.Objects...)
	found := make([]Object, len(release.Objects))
	err := kube.Each(release.Objects, func(i int, obj *unstructured.Unstructured) (err error) {
		found[i], err = f.compare(kube.WithoutWarnings(ctx), obj)
		return err
	})
	return slices.DeleteFunc(found, func(o Object) bool { return !o.Missing && len(o.Fields) == 0 }), redactor.Error(err)
}

type finder struct {
	cluster    *kube.Cluster
	release    *release.Release
	exceptions []api.DriftException
	secrets    *conceal.Secrets
}

func (f *finder) compare(ctx context.Context, applied *unstructured.Unstructured) (Object, error) {
	key := object.KeyOf(applied)
	result := Object{Name: key.String(), desired: applied, of: f.release}
	ignored, isIgnored := ignoredIn(applied, f.exceptions)
	if key.Name == "" || isIgnored {
		return result, nil
	}
	live, err := f.cluster.Get(ctx, applied)
	if err != nil || live == nil {
		result.Missing = err == nil && !health.IsTransient(applied)
		return result, err
	}
	if holder := release.HolderOf(live); holder.Name != "" && holder != f.release.Ref {
		return result, nil // It was handed over.
	}
	result.desired = demanded(applied)
	result.desired.SetAPIVersion(live.GetAPIVersion())
	ignore(result.desired, live, ignored)
	if result.Fields, err = f.changedFields(ctx, result.desired, live); err != nil || len(result.Fields) == 0 {
		return result, err
	}
	if object.IsCRD(applied) {
		// A rollback keeps a CRD's newer schema if the older one would lose data. That is not drift.
		if _, err := crd.Check(ctx, f.cluster, applied, live); err != nil {
			return Object{}, context.Cause(ctx)
		}
	}
	return result, nil
}

// restoring is the write that puts an object of a release back.
func restoring(ctx context.Context, cluster *kube.Cluster, of *release.Release, desired *unstructured.Unstructured) merge.Change {
	return merge.Change{Desired: desired, Autoscaled: merge.Autoscalers(ctx, cluster, nil, of.Objects)}
}

// changedFields restores the object in a dry run, so that the server's defaults and normalisation do not count as drift.
func (f *finder) changedFields(ctx context.Context, desired, live *unstructured.Unstructured) ([]Field, error) {
	change := restoring(ctx, f.cluster, f.release, desired)
	change.Live = live
	restored, err := merge.DryRun(ctx, f.cluster, change)
	guessed := err != nil
	if guessed {
		// The dry run fails for a read-only user, an immutable field or a webhook that is down. Then merge locally.
		if restored, err = change.Predict(); err != nil {
			return nil, fmt.Errorf("%s: %w", object.KeyOf(live), err)
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c := &comparison{secrets: f.secrets, hideData: object.IsSecret(live), guessed: guessed}
	c.walk("", desired.Object, restored.Object, live.Object, managersOf(live))
	return c.fields, nil
}

// demanded returns a manifest without the placeholders that the cluster is meant to fill in.
func demanded(applied *unstructured.Unstructured) *unstructured.Unstructured {
	obj := merge.WithoutInjected(object.WithSecretData(applied)).DeepCopy()
	delete(obj.Object, "status")
	builtIn := !kube.IsCustom(obj.GroupVersionKind().Group)
	dropFields(obj.Object, func(name string, value any) bool {
		return value == nil || value == "" && (object.IsSecret(obj) || builtIn && name == "clusterIP")
	})
	return obj
}

func dropFields(node any, drop func(name string, value any) bool) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			dropFields(item, drop)
		}
	case map[string]any:
		for name, value := range node {
			if drop(name, value) {
				delete(node, name)
			}
			dropFields(value, drop)
		}
	}
}

// Fix restores the objects that Find returned. It deletes no data, runs no hook, makes no revision and waits only for CRDs.
func Fix(ctx context.Context, cluster *kube.Cluster, objects []Object) error {
	var errs []error
	for _, o := range objects {
		if o.desired == nil {
			errs = append(errs, hint.With(errors.New(o.String()), "`kubepkg install` with the package's name recreates it"))
			continue
		}
		errs = append(errs, restore(ctx, cluster, restoring(ctx, cluster, o.of, o.desired)))
	}
	return errors.Join(errs...)
}

func restore(ctx context.Context, cluster *kube.Cluster, change merge.Change) error {
	err := inventory.CheckWrite(ctx, cluster, change, func(*unstructured.Unstructured) bool { return false })
	if _, refused := errors.AsType[*inventory.ShrinkError](err); refused {
		return hint.With(err, "set the package's values to the replicas that it has now, or scale it down yourself")
	}
	if err != nil {
		return err
	}
	if change.Live, err = cluster.Get(ctx, change.Desired); err != nil {
		return err
	}
	live, err := merge.Apply(ctx, cluster, change)
	if err != nil {
		return err
	}
	_, err = crd.AwaitServed(ctx, cluster, live)
	return err
}
