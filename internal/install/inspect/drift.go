package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/inspect/drift"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// ErrUnsettled means that a package is being changed, or failed to be, so no revision says how it should look.
var ErrUnsettled = errors.New("its newest revision is not applied in full")

// Drift is how a package's live objects differ from its applied revision.
type Drift struct {
	Package  string         `json:"package"`
	Revision int64          `json:"revision"`
	Objects  []drift.Object `json:"objects"`
	// Warnings name the releases that could not be compared, or that another tool has changed.
	Warnings []string `json:"warnings,omitempty"`

	redactor *values.Redactor
}

// FindDrift compares a package with its applied revision. It writes nothing.
func FindDrift(ctx context.Context, from *store.Store, settings state.Settings, record *state.Record) (*Drift, error) {
	if err := record.CheckRead(); err != nil {
		return nil, err
	}
	latest := record.Latest()
	if !record.Classify().Good() || record.Terminating() {
		return nil, ErrUnsettled
	}
	releases, err := observe.Backend(from, settings)
	if err != nil {
		return nil, err
	}
	result := &Drift{Package: record.Name, Revision: latest.Spec.Revision, redactor: observe.Redactor(ctx, from, settings, record)}
	objects, warnings := make([][]drift.Object, len(latest.Spec.Components)), make([]string, len(latest.Spec.Components))
	err = kube.Each(latest.Spec.Components, func(i int, component api.RevisionComponent) error {
		ref := state.RefOf(component)
		rel, err := releases.Get(ctx, ref, latest.BackendRevision(component.Name))
		if err != nil {
			return err
		}
		if rel == nil {
			objects[i] = []drift.Object{drift.LostRelease(ref)}
			return nil
		}
		if rel.Revision != slices.Max(append(rel.History, rel.Revision)) {
			warnings[i] = fmt.Sprintf("another tool has changed the release %s; `kubepkg install %s` applies it again", ref, record.Name)
		}
		result.redactor.AddValues(secretValues(rel, settings, record, latest))
		objects[i], err = drift.Find(ctx, from.Cluster, rel, result.redactor, exceptionsOf(record, component.Name)...)
		return err
	})
	result.Objects, result.Warnings = slices.Concat(objects...), slices.DeleteFunc(warnings, func(text string) bool { return text == "" })
	return result, result.redactor.Error(err)
}

// exceptionsOf reads the Package and not the revision, since an exception needs no change to the release.
func exceptionsOf(record *state.Record, component string) []api.DriftException {
	return record.Package.Spec.OverrideNamed(record.Running().Spec.Variant(record.RunningVariant()), component).IgnoreDrift
}

// Fix puts the objects back. The caller must be the cluster's writer.
func (d *Drift) Fix(ctx context.Context, cluster *kube.Cluster) error {
	return d.redactor.Error(drift.Fix(ctx, cluster, d.Objects))
}

// StillApplies reports whether a package is still at the revision that it was compared with.
func (d *Drift) StillApplies(now *state.Record) bool {
	latest := now.Latest()
	return latest != nil && latest.Spec.Revision == d.Revision && !now.Terminating()
}
