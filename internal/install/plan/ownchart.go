package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// ErrLearned says that a chart has turned out to bring or to use other APIs than its source says. The intents must be made again.
var ErrLearned = errors.New("a chart's APIs are not those that the plan started from")

// APIs are the custom APIs of a rendered chart, as capabilities.
type APIs struct {
	// Provided are those of its CRDs, and Used the others that its objects are of.
	Provided, Used []string
}

// learn reports whether the Input's Learn has heard something new.
func (b *builder) learn(learn func(*intent.Target, APIs) bool) (learned bool) {
	for _, change := range b.plan.Changes {
		if learn != nil && len(change.Steps) == 1 && change.Target.Source.OwnChart() != nil && change.Steps[0].Rendered.Complete() {
			learned = learn(change.Target, apisOf(change.Steps[0].Rendered)) || learned
		}
	}
	return learned
}

func apisOf(rendered *release.Rendered) (apis APIs) {
	for _, definition := range object.CRDs(rendered.CRDs, rendered.Objects) {
		for _, kind := range crd.Kinds(definition) {
			apis.Provided = append(apis.Provided, "api:"+kind.GroupVersion().String())
		}
	}
	for _, obj := range slices.Concat(rendered.Objects, rendered.Hooks) {
		capability := "api:" + obj.GetAPIVersion()
		if kube.IsCustom(obj.GroupVersionKind().Group) && !release.Describes(obj) && !slices.Contains(apis.Provided, capability) {
			apis.Used = append(apis.Used, capability)
		}
	}
	slices.Sort(apis.Provided)
	slices.Sort(apis.Used)
	return APIs{Provided: slices.Compact(apis.Provided), Used: slices.Compact(apis.Used)}
}

// findLocalContent has every request that changes a package store its local content, which also mends a copy that was lost.
func (b *builder) findLocalContent(ctx context.Context, change *Change) error {
	source := change.Target.Source
	if !source.OwnChart().IsStored() || change.Unattended || change.UpToDate && !change.Target.DiffersFrom(change.Record) {
		return nil
	}
	fetcher, err := b.fetchers.Fetcher(ctx, source)
	if err == nil {
		change.LocalContent, _, err = fetcher.Chart(ctx, artifact.ChartRef(*source.OwnChart()))
	}
	return err
}

// checkSigned refuses to write a release from a source that nobody signed, if the cluster says so. What runs may stay, and be rolled back or removed.
func (b *builder) checkSigned(change *Change) error {
	writes := slices.ContainsFunc(change.AllSteps(), func(step *Step) bool { return !step.Unchanged })
	isNew := change.Record.Running() == nil || change.ChangesVersion()
	if b.plan.Settings.RequireSigned && change.Target.Source.IsUnsigned() && (writes || isNew) {
		return intent.RefuseUnsigned("its source")
	}
	return nil
}
