package plan

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// keepGenerated looks after the installs that find their Secrets in place: a retry, a component with a new
// name, or one that comes back to its data. Charts generate passwords on an install, which would lock that data.
func (b *builder) keepGenerated(ctx context.Context, change *Change) {
	if b.plan.Backend.Traits().Delegates {
		return
	}
	for _, step := range change.Steps {
		if step.Rendered == nil || step.Current.Upgrades() {
			continue
		}
		if err := b.keepGeneratedIn(ctx, step); err != nil {
			change.fail(change.InComponent(step.Name(), err))
		}
	}
}

func (b *builder) keepGeneratedIn(ctx context.Context, step *Step) error {
	first := step.Rendered
	live, err := b.liveSecrets(ctx, slices.Concat(first.Objects, first.Hooks))
	if err != nil || len(live) == 0 {
		return err
	}
	// A hook that runs on upgrades too is meant to make its Secret anew each time.
	var once []*unstructured.Unstructured
	for _, hook := range first.HookEvents {
		if !hook.RunsOn(release.OnUpgrade) {
			once = append(once, hook.Object)
		}
	}
	var generated map[object.Key][]string
	if len(changedKeys(once, live)) > 0 {
		again, err := b.plan.Backend.Render(ctx, step.Input(), step.renderedWith)
		if err != nil {
			return err
		}
		generated = bothOf(changedKeys(once, object.ByKey(again.Hooks)), changedKeys(once, live))
	}
	for _, options := range otherRenderings(step) {
		changed := countKeys(changedKeys(step.Rendered.Objects, live))
		if changed == 0 {
			break
		}
		// A chart may refuse to render so, and the install then stands.
		other, err := b.plan.Backend.Render(ctx, step.Input(), options)
		if err == nil && hasAll(other, first) && countKeys(changedKeys(other.Objects, live)) < changed {
			step.Rendered, step.renderedWith = other, options
		}
	}
	step.Rendered.Generated = generated
	return nil
}

// otherRenderings lists the ways in which an install can keep what was generated, best first.
func otherRenderings(step *Step) []content.Options {
	asUpgrade, repeated := step.renderedWith, step.renderedWith
	asUpgrade.AsUpgrade = true
	if current := step.Current; current == nil || current.Status != release.Failed || current.Digest != step.Spec.Digest {
		return []content.Options{asUpgrade}
	}
	repeated.Repeats = step.Current.Revision
	return []content.Options{asUpgrade, repeated}
}

func (b *builder) liveSecrets(ctx context.Context, objects []*unstructured.Unstructured) (map[object.Key]*unstructured.Unstructured, error) {
	secrets := slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool { return !object.IsSecret(obj) || obj.GetName() == "" })
	err := kube.Each(secrets, func(i int, secret *unstructured.Unstructured) (err error) {
		// The preflight reports missing rights.
		if secrets[i], err = b.store.Cluster.Get(ctx, secret); apierrors.IsForbidden(err) {
			return nil
		}
		return err
	})
	return object.ByKey(slices.DeleteFunc(secrets, func(live *unstructured.Unstructured) bool { return live == nil })), err
}

// changedKeys names, for each Secret among objects, the keys to which its namesake in others gives another value.
func changedKeys(objects []*unstructured.Unstructured, others map[object.Key]*unstructured.Unstructured) map[object.Key][]string {
	changed := map[object.Key][]string{}
	for _, obj := range objects {
		secret := object.KeyOf(obj)
		if !object.IsSecret(obj) || others[secret] == nil {
			continue
		}
		theirs := object.SecretData(others[secret])
		for key, value := range object.SecretData(obj) {
			if other, has := theirs[key]; has && other != value {
				changed[secret] = append(changed[secret], key)
			}
		}
	}
	return changed
}

func bothOf(one, other map[object.Key][]string) map[object.Key][]string {
	both := map[object.Key][]string{}
	for secret, keys := range one {
		both[secret] = slices.DeleteFunc(keys, func(key string) bool { return !slices.Contains(other[secret], key) })
	}
	return both
}

func countKeys(bySecret map[object.Key][]string) int {
	return len(slices.Concat(slices.Collect(maps.Values(bySecret))...))
}

// hasAll reports whether a rendering has every object and hook of another, so that nothing that only an install brings is missed.
func hasAll(rendered, of *release.Rendered) bool {
	has := object.ByKey(slices.Concat(rendered.Objects, rendered.Hooks))
	return !slices.ContainsFunc(slices.Concat(of.Objects, of.Hooks), func(obj *unstructured.Unstructured) bool { return has[object.KeyOf(obj)] == nil })
}
