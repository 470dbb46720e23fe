package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/conceal"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// Content is what one release of a revision was given and has made, with its secrets hidden.
type Content struct {
	Component string
	// Values are those that were supplied, and AllValues has the chart's defaults under them.
	Values, AllValues map[string]any
	// Hooks include the tests.
	Objects, Hooks []*unstructured.Unstructured
	Notes          string
}

// ReadContent reads the releases of a revision, or of the one that runs if number is 0.
func ReadContent(ctx context.Context, from *store.Store, settings state.Settings, record *state.Record, number int64) ([]Content, error) {
	revision := record.Revision(number)
	if number == 0 {
		revision = cmp.Or(record.LastGood(), record.Latest())
	}
	if revision == nil {
		return nil, hint.With(fmt.Errorf("%s has no such revision", record.Name), "see `kubepkg history %s`", record.Name)
	}
	releases, err := observe.Backend(from, settings)
	if err != nil {
		return nil, err
	}
	redactor := observe.Redactor(ctx, from, settings, record)
	var all []Content
	for _, component := range revision.Spec.Components {
		// A revision does not say where a release stood that has failed. Only the newest can do without that.
		at := revision.BackendRevision(component.Name)
		var rel *release.Release
		if at > 0 || revision == record.Latest() {
			if rel, err = releases.Get(ctx, state.RefOf(component), at); err != nil {
				return nil, err
			}
		}
		if rel == nil {
			return nil, hint.With(fmt.Errorf("the release %s has no record that revision %d names", state.RefOf(component), revision.Spec.Revision),
				"see `kubepkg history %s` for a revision that was applied", record.Name)
		}
		all = append(all, contentOf(component.Name, rel, redactor, secretValues(rel, settings, record, revision)))
	}
	return all, nil
}

func contentOf(component string, rel *release.Release, known *values.Redactor, secret map[string]any) Content {
	secrets := conceal.New(known)
	secrets.AddValue(secret)
	objects := slices.DeleteFunc(slices.Clone(rel.Objects), release.Describes)
	hooks := release.ObjectsOf(rel.Hooks, rel.Tests)
	secrets.AddData(slices.Concat(objects, hooks)...)
	hide := func(objects []*unstructured.Unstructured) (hidden []*unstructured.Unstructured) {
		for _, obj := range objects {
			hidden = append(hidden, secrets.Object(obj))
		}
		return hidden
	}
	shown := values.Merge(rel.Values, values.MapLeaves(secret, func(string, any) any { return values.Redacted }))
	// A null takes a default away.
	all, _ := values.SplitNulls(values.Merge(rel.Defaults, shown))
	return Content{Component: component, Values: shown, AllValues: all, Objects: hide(objects), Hooks: hide(hooks), Notes: secrets.Text(rel.Notes)}
}

// secretValues treats every value of a release as secret that the revision does not have in plain text,
// because the Secret that it came from may have changed since.
func secretValues(rel *release.Release, settings state.Settings, record *state.Record, revision *api.PackageRevision) map[string]any {
	if settings.ValuesSecret == "" && !record.UsesSecrets() {
		return nil
	}
	var plain []map[string]any
	if snapshot := revision.Spec.Snapshot; snapshot != nil {
		for _, override := range snapshot.Package.Components {
			inline, _ := values.Inline(override) // What cannot be read stays hidden.
			plain = append(plain, inline)
		}
		for _, passed := range snapshot.Passed {
			decoded, _ := values.Decode(passed.Raw)
			plain = append(plain, decoded)
		}
	}
	return without(rel.Values, values.Merge(plain...))
}

// without returns the entries of all that known does not have.
func without(all, known map[string]any) map[string]any {
	rest := map[string]any{}
	for key, value := range all {
		inner, isMap := value.(map[string]any)
		if knownInner, _ := known[key].(map[string]any); isMap {
			rest[key] = without(inner, knownInner)
		} else if !api.EqualJSON(value, known[key]) {
			rest[key] = value
		}
	}
	return rest
}
