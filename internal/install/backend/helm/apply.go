package helm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"

	helmrelease "helm.sh/helm/v3/pkg/release"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/content/helmchart"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// operation is one of the three ways in which a revision comes about.
type operation struct {
	name          string
	pending       helmrelease.Status
	before, after helmrelease.HookEvent
}

var (
	install   = operation{"Install", helmrelease.StatusPendingInstall, helmrelease.HookPreInstall, helmrelease.HookPostInstall}
	upgrading = operation{"Upgrade", helmrelease.StatusPendingUpgrade, helmrelease.HookPreUpgrade, helmrelease.HookPostUpgrade}
	rollback  = operation{"Rollback", helmrelease.StatusPendingRollback, helmrelease.HookPreRollback, helmrelease.HookPostRollback}
)

func (h *helm) Apply(ctx context.Context, request *backend.Request, supervisor backend.Supervisor) (backend.Result, error) {
	past, err := h.historyFor(ctx, request)
	if err != nil {
		return backend.Result{}, err
	}
	d := &deployment{action: h.newAction(past, supervisor), operation: install, sensitive: request.Sensitive, request: request}
	if past.upgrades() {
		d.operation = upgrading
	}
	d.done = d.name + " complete"
	planned := cmp.Or(request.Planned, &release.Rendered{})
	d.generated = planned.Generated
	if newest := past.Newest(); newest != nil && helmStatus(newest) == d.pending && digestOf(newest) == request.Digest && request.Digest != "" {
		return d.resume(ctx, newest)
	}

	revision := past.Next()
	r, err := h.charts.Prepare(ctx, &request.Input, revision, d.operation == upgrading, request.Planned)
	if err != nil {
		return backend.Result{}, err
	}
	if len(r.CRDs) > 0 {
		if err := supervisor.ApplyCRDs(ctx, r.CRDs, d.operation == install); err != nil {
			return backend.Result{}, err
		}
	}
	if past.Find(planned.Repeats) != nil {
		return d.repeat(ctx, planned.Repeats, h.labelsFor(request, past))
	}
	if err := h.charts.Complete(ctx, r); err != nil {
		return backend.Result{}, err
	}
	d.record, d.objects = newRecord(r.Release, revision, h.labelsFor(request, past)), r.Objects
	return d.run(ctx)
}

// labelsFor gives a new revision our labels, and those that `helm --labels` gave the one before.
func (h *helm) labelsFor(request *backend.Request, past *history) map[string]string {
	labels := request.Labels(h.group)
	if newest := past.Newest(); newest != nil && newest.Status != release.Uninstalled {
		for key, value := range ownLabels(newest.Labels) {
			if !release.IsOurLabel(h.group, key) {
				labels[key] = value
			}
		}
	}
	return labels
}

// historyFor skips the read if the plan found no release. If one has appeared since, storing revision 1
// fails, so that release is not overwritten.
func (h *helm) historyFor(ctx context.Context, request *backend.Request) (*history, error) {
	if helmchart.PlannedRevision(request.Planned) == 1 {
		return &history{ref: request.Ref}, nil
	}
	return h.history(ctx, request.Ref)
}

func (h *helm) Restore(ctx context.Context, ref release.Ref, revision int, supervisor backend.Supervisor) (backend.Result, error) {
	past, err := h.history(ctx, ref)
	if err != nil {
		return backend.Result{}, err
	}
	target, newest := past.Find(revision), past.Newest()
	if target == nil {
		return backend.Result{}, hint.With(fmt.Errorf("release %s no longer has revision %d", ref, revision), "install the version that you want instead")
	}
	d := &deployment{action: h.newAction(past, supervisor), operation: rollback, sensitive: true}
	d.done = fmt.Sprintf("Rollback to %d", revision)
	if helmStatus(newest) == d.pending || helmStatus(newest) == helmrelease.StatusDeployed {
		head, err := h.loadHead(ctx, ref, newest.Number)
		switch {
		case err != nil:
			return backend.Result{}, err
		case head.Info.Description == d.done && helmStatus(newest) == d.pending:
			return d.resume(ctx, newest)
		case head.Info.Description == d.done && digestOf(newest) == digestOf(target) && supervisor.Policy().Images == nil:
			return backend.Result{Revision: newest.Number, Notes: head.Info.Notes}, nil
		}
	}
	// A revision from before the release was adopted lacks our labels.
	labels := ownLabels(past.labels())
	maps.Copy(labels, ownLabels(target.Labels))
	labels[release.LabelDigest] = digestOf(target)
	return d.repeat(ctx, revision, labels)
}

// repeat makes a revision with the content of an earlier one.
func (d *deployment) repeat(ctx context.Context, revision int, labels map[string]string) (backend.Result, error) {
	source, err := d.load(ctx, d.past.ref, revision)
	if err != nil {
		return backend.Result{}, err
	}
	d.record = newRecord(source.Release, d.past.Next(), labels)
	if relocation := d.supervisor.Policy().Images; relocation != nil {
		if err := helmchart.Relocate(d.record.Release, *relocation); err != nil {
			return backend.Result{}, err
		}
	}
	if d.objects, err = d.charts.Objects(ctx, d.record.Release, nil); err != nil {
		return backend.Result{}, err
	}
	return d.run(ctx)
}

// newRecord starts a revision with the content of from, which it leaves unchanged.
func newRecord(from *helmrelease.Release, revision int, labels map[string]string) *record {
	rel := &helmrelease.Release{
		Name: from.Name, Namespace: from.Namespace, Version: revision, Labels: labels,
		Chart: from.Chart, Config: from.Config, Manifest: from.Manifest, Info: &helmrelease.Info{Notes: from.Info.Notes},
	}
	rel.Labels[labelWritten] = strconv.Itoa(revision)
	for _, hook := range from.Hooks {
		fresh := *hook
		fresh.LastRun = helmrelease.HookExecution{}
		rel.Hooks = append(rel.Hooks, &fresh)
	}
	return &record{Release: rel}
}
