package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// Cause is one reason why a release is applied again.
type Cause struct {
	// What is a phrase that the component's name completes.
	What, Component string
	// Keys are the paths of the values that differ.
	Keys []string
}

// findCauses says what is new for each release that runs already. It only explains, so a release that cannot be read is passed over.
func (b *builder) findCauses(ctx context.Context, change *Change) {
	if change.Restores != nil || change.Adoption {
		return
	}
	for _, step := range change.Steps {
		if step.Unchanged || !step.Current.Upgrades() {
			continue
		}
		var keys []string
		if running, _ := b.plan.cluster.Release(ctx, step.Spec.Ref); running != nil {
			keys = differingKeys("", running.Values, step.Spec.Values)
		}
		for i, key := range keys {
			keys[i] = b.plan.Redactor.Text(key)
		}
		change.Causes = append(change.Causes, causesOf(change.Record, change.Source(), step, keys)...)
	}
}

func causesOf(record *state.Record, source *api.PackageSource, step *Step, keys []string) (causes []Cause) {
	add := func(what string, keys ...string) {
		causes = append(causes, Cause{What: what, Component: step.Name(), Keys: keys})
	}
	recorded := state.ComponentAt(record.LastGood(), step.Spec.Ref)
	diverged := slices.ContainsFunc(record.Diverged(), func(d state.Divergence) bool { return d.Ref == step.Spec.Ref })
	switch {
	case step.Current.Status != release.Deployed:
		add("repairs the "+string(step.Current.Status)+" release of", keys...)
	case diverged && len(keys) > 0 && recorded != nil && recorded.ValuesDigest != step.ValuesDigest:
		// The keys differ from the other tool's revision, which may be its doing or the user's.
		add("undoes what another tool did to")
		add("new values for", keys...)
	case diverged:
		add("undoes what another tool did to", keys...)
	case len(keys) > 0 && recorded != nil && recorded.ValuesDigest == step.ValuesDigest:
		add("new values from a Secret or a ConfigMap for", keys...)
	case len(keys) > 0:
		add("new values for", keys...)
	}
	// Another version has another chart as a matter of course, and an own chart's content is reported for its package.
	if running := record.Running(); recorded != nil && recorded.ChartDigest != step.ChartDigest && source.OwnChart() == nil &&
		running != nil && running.Spec.Version == source.Spec.Version {
		add("new chart for")
	}
	return causes
}

// differingKeys lists the paths at which two tables differ. A list counts as one value.
func differingKeys(prefix string, was, now map[string]any) (paths []string) {
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(now)))))) {
		before, had := was[key]
		after, has := now[key]
		tableBefore, wasTable := before.(map[string]any)
		tableAfter, isTable := after.(map[string]any)
		switch {
		case (wasTable || !had) && (isTable || !has) && len(tableBefore)+len(tableAfter) > 0:
			paths = append(paths, differingKeys(prefix+key+".", tableBefore, tableAfter)...)
		case had != has || !api.EqualJSON(before, after):
			paths = append(paths, prefix+key)
		}
	}
	return paths
}
