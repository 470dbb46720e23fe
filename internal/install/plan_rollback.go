package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Rollback asks for an earlier revision of a package.
type Rollback struct {
	Name string
	// To is the revision's number, or 0 for the previous good one.
	To int64
	// Force leaves a version that is not rollback-safe, and breaks dependents.
	Force bool
}

// PlanRollback needs no repository and no chart for the package itself.
func (e *Engine) PlanRollback(ctx context.Context, request Rollback) (*Plan, error) {
	p, err := e.newPlanner(ctx, Request{})
	if err != nil {
		return nil, err
	}
	record, err := p.state.Find(request.Name)
	if err != nil {
		return nil, err
	}
	revision, err := rollbackTarget(record, request.To)
	if err != nil {
		return nil, err
	}
	restored := record.SourceOf(revision)
	next, err := installedAs(record, restored, cmp.Or(revision.Spec.Variant, api.DefaultVariant))
	if err != nil {
		return nil, err
	}
	installed, err := running(p.state)
	if err != nil {
		return nil, err
	}
	if risks := rollbackRisks(record, next, installed, p.state.ServedAPIs); len(risks) > 0 && !request.Force {
		return nil, hint.With(errors.Join(risks...), "pass --force to roll back all the same")
	}
	installed[slices.IndexFunc(installed, func(i resolve.Installed) bool { return i.Name == record.Name })] = next
	graph := resolve.Graph(installed, p.state.ServedAPIs)
	if err := p.addChanges(ctx, graph); err != nil {
		return nil, err
	}

	choice, _ := graph.Choice(record.Name)
	change, err := restoreChange(record, revision, choice)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(p.plan.Changes, func(c *Change) bool { return c.Package == record.Name })
	for _, other := range others {
		other.After = append(slices.Clone(other.After), record.Name)
	}
	p.plan.Changes = append([]*Change{change}, others...)
	return p.finish(ctx)
}

// restoreChange brings back a revision on request, and holds the package there.
func restoreChange(record *state.Record, revision *api.PackageRevision, choice resolve.Choice) (*Change, error) {
	restored := record.SourceOf(revision)
	pkg := &api.Package{ObjectMeta: intentOf(record.Package.ObjectMeta), Spec: record.Package.Spec}
	metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationRollbackTo, strconv.FormatInt(revision.Spec.Revision, 10))
	change := newChange(record)
	change.move, change.Restores = moveRestore, revision
	change.Reason = fmt.Sprintf("back to revision %d", revision.Spec.Revision)
	change.Target = &Target{Package: pkg, Source: cmp.Or(record.Source, restored), Variant: choice.Variant, Passed: passedOf(choice)}
	return change, pkg.SetHold(api.HoldRollback, &restored.Spec)
}

func rollbackTarget(record *state.Record, number int64) (*api.PackageRevision, error) {
	seeHistory := func(format string, args ...any) error {
		return hint.With(fmt.Errorf(format, args...), "see `kubepkg history %s`", record.Name)
	}
	switch {
	case record.Terminating():
		return nil, hint.With(fmt.Errorf("%s is being removed", record.Name), "finish that with `kubepkg remove %s`", record.Name)
	case record.Package.Spec.Suspend:
		return nil, hint.With(fmt.Errorf("%s is suspended", record.Name), "unset spec.suspend in its Package first")
	}
	if number == 0 {
		// An interrupted rollback is finished, not followed by another.
		number, _ = strconv.ParseInt(record.Package.Annotations[api.AnnotationRollbackTo], 10, 64)
	}
	if number == 0 {
		return record.Previous()
	}
	revision := record.Revision(number)
	switch {
	case revision == nil:
		return nil, seeHistory("%s has no revision %d", record.Name, number)
	case !revision.Good():
		return nil, seeHistory("revision %d of %s was never applied in full", number, record.Name)
	}
	return revision, nil
}

func rollbackRisks(record *state.Record, next resolve.Installed, installed []resolve.Installed, served map[string]bool) []error {
	var risks []error
	latest := record.Latest()
	if from := record.Running().Spec; from.Version != next.Version && !latest.Spec.RollbackSafe {
		risks = append(risks, fmt.Errorf("%s %s is not rollback-safe: going back from it may lose data", record.Name, from.VersionOrUnversioned()))
	}
	for _, breakage := range resolve.Breaks(installed, served, next.Candidate, next.Variant) {
		risks = append(risks, fmt.Errorf("the rollback would break %s: %s", breakage.Package, breakage.Reason))
	}
	return risks
}
