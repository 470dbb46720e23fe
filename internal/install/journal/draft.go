package journal

import (
	"strconv"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// Draft is the revision that answers a change's target. Begin gives it its number.
func Draft(change *plan.Change, backend string) *api.PackageRevision {
	target, desired := change.Target, change.Target.Desired()
	source := target.Source
	draft := &api.PackageRevision{Spec: api.PackageRevisionSpec{
		Package: change.Package, Version: source.Spec.VersionOrUnversioned(), Variant: target.Variant,
		RollbackSafe: source.Spec.RollbackSafe(), Backend: backend,
		Snapshot: &api.Snapshot{
			Source: source.Spec, Package: target.Package.Spec, Passed: target.Passed,
			Repository: source.Labels[api.LabelRepository], SourceAnnotations: state.SnapshotAnnotations(source),
		},
	}}
	for _, step := range change.Steps {
		draft.Spec.Components = append(draft.Spec.Components, api.RevisionComponent{
			Name: step.Name(), ReleaseName: step.Spec.Name, Namespace: step.Spec.Namespace,
			ChartDigest: step.ChartDigest, ValuesDigest: step.ValuesDigest, DependsOn: step.Spec.Component.Install.DependsOn,
		})
	}
	failures, _ := change.Record.Failures(desired)
	draft.Annotations = map[string]string{api.AnnotationDesiredDigest: desired, api.AnnotationAttempt: strconv.Itoa(failures + 1)}
	if len(change.Steps) > 0 {
		NoteMirror(draft, change.Steps[0].Spec.Images)
	}
	return draft
}

// DraftRollback is a copy of the revision that comes back. It answers today's desired digest, so that
// nothing applies that again unasked.
func DraftRollback(restored *api.PackageRevision, desired, backend string, requested bool) *api.PackageRevision {
	draft := &api.PackageRevision{Spec: restored.Spec}
	draft.Spec.RestoredFrom, draft.Spec.Backend = restored.Spec.Revision, backend
	draft.Annotations = map[string]string{api.AnnotationDesiredDigest: desired}
	NoteMirror(draft, &release.Relocation{Mirror: restored.Annotations[api.AnnotationImageMirror]})
	if requested {
		draft.Annotations[api.AnnotationRollbackRequested] = "true"
	}
	return draft
}

// NoteMirror notes on a draft where its images are, so that a rollback to it can move them on. The relocation may be nil.
func NoteMirror(draft *api.PackageRevision, relocation *release.Relocation) {
	if relocation != nil && relocation.Mirror != "" {
		draft.Annotations[api.AnnotationImageMirror] = relocation.Mirror
	}
}

func sameAttempt(stored, draft *api.PackageRevision) bool {
	sameGoal := state.Desired(stored) == state.Desired(draft) && stored.Spec.Variant == draft.Spec.Variant
	sameRollback := stored.Spec.RestoredFrom == draft.Spec.RestoredFrom && state.Requested(stored) == state.Requested(draft)
	return sameGoal && sameRollback && api.EqualJSON(stored.Spec.Components, draft.Spec.Components)
}
