package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	helmrelease "helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/content/helmchart"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

const (
	// descriptionLimit is how many characters of a failure go into its record.
	descriptionLimit = 500
	// describedAsKilled describes a revision whose writer died.
	describedAsKilled = "Interrupted"
)

// action is one change to one release.
type action struct {
	hookRunner
	supervisor backend.Supervisor
	record     *record
	// earlier are the revisions whose objects may be in the cluster, oldest first.
	earlier []*record
	// previous are their objects, in that order.
	previous []*unstructured.Unstructured
	// settled are those of the one among them that has succeeded, and previousHooks are the objects of their hooks.
	settled, previousHooks []*unstructured.Unstructured
}

func (h *helm) newAction(past *history, supervisor backend.Supervisor) action {
	return action{hookRunner: hookRunner{helm: h, past: past, waiter: supervisor}, supervisor: supervisor}
}

// deployment is an action that makes a new revision.
type deployment struct {
	action
	operation
	objects []*unstructured.Unstructured
	// done describes the revision once it has succeeded.
	done string
	// sensitive keeps the cause of a failure, which may quote a value, out of `helm history`.
	sensitive bool
	resumed   bool
	// request is nil for a rollback.
	request *backend.Request
}

func (a *action) loadEarlier(ctx context.Context, entries release.History) error {
	for _, e := range entries {
		rec, err := a.load(ctx, a.past.ref, e.Number)
		if err != nil {
			return err
		}
		objects, err := a.charts.Objects(ctx, rec.Release, nil)
		if err != nil {
			return err
		}
		a.earlier, a.previous = append(a.earlier, rec), append(a.previous, objects...)
		if e.Status == release.Deployed {
			a.settled = objects
		}
		// A hook that cannot be read has never run, and must not block what comes after it.
		hooks, _ := a.charts.HookObjects(ctx, rec.Release, objects, helmchart.OperationEvents...)
		a.previousHooks = append(a.previousHooks, release.ObjectsOf(hooks)...)
		a.interrupted = a.interrupted || rec.Info.Status.IsPending() || rec.Info.Description == describedAsKilled
	}
	return nil
}

// resume finishes the revision that a killed run began. It uses the stored manifest, so that random values
// stay the ones that the cluster may already have.
func (d *deployment) resume(ctx context.Context, unfinished *release.Revision) (_ backend.Result, err error) {
	if d.record, err = d.load(ctx, d.past.ref, unfinished.Number); err != nil {
		return backend.Result{}, err
	}
	if d.objects, err = d.charts.Objects(ctx, d.record.Release, nil); err != nil {
		return backend.Result{}, err
	}
	d.past.History, d.resumed, d.interrupted = d.past.History[:len(d.past.History)-1], true, true
	return d.run(ctx)
}

func (d *deployment) run(ctx context.Context) (backend.Result, error) {
	if err := d.loadEarlier(ctx, d.past.InEffect()); err != nil {
		return backend.Result{}, err
	}
	if !d.resumed {
		if err := d.begin(ctx); err != nil {
			return backend.Result{}, err
		}
	}
	result := backend.Result{Revision: d.record.Version, Notes: d.record.Info.Notes}
	if err := d.request.MayWriteObjects(); err != nil {
		return result, err
	}
	if err := d.converge(ctx); err != nil {
		return result, errors.Join(err, d.fail(ctx, err))
	}
	// The work is done, so a deadline that passes now must not leave it pending.
	ctx, cancel := backend.WithGrace(ctx)
	defer cancel()
	if err := d.supersede(ctx); err != nil {
		return result, err
	}
	return result, d.setStatus(ctx, d.record, helmrelease.StatusDeployed, d.done)
}

// begin records the revision before anything of it is written.
func (d *deployment) begin(ctx context.Context) error {
	info := d.record.Info
	info.LastDeployed = helmtime.Now()
	info.FirstDeployed = info.LastDeployed
	for _, rec := range d.earlier {
		info.FirstDeployed = rec.Info.FirstDeployed
		if rec.Info.Status.IsPending() {
			if err := d.setStatus(ctx, rec, helmrelease.StatusFailed, describedAsKilled); err != nil {
				return err
			}
		}
	}
	if d.operation == rollback {
		return d.setStatus(ctx, d.record, d.pending, d.done)
	}
	return d.setStatus(ctx, d.record, d.pending, d.name+" under way")
}

func (d *deployment) converge(ctx context.Context) error {
	if err := d.runHooks(ctx, d.before); err != nil {
		return err
	}
	if err := d.supervisor.CheckObstacles(ctx); err != nil {
		return err
	}
	written, err := d.writeObjects(ctx)
	if err != nil {
		return err
	}
	wanted := object.ByKey(d.objects)
	dropped := slices.DeleteFunc(slices.Clone(d.previous), func(obj *unstructured.Unstructured) bool { return wanted[object.KeyOf(obj)] != nil })
	// Built-in objects are deleted without waiting: a volume claim, for one, stays until the pods that use
	// it are replaced.
	if _, err := d.remove(ctx, dropped); err != nil {
		return err
	}
	stages := []func() error{
		func() error { return d.supervisor.AwaitReady(ctx, written) },
		func() error { return d.runHooks(ctx, d.after) },
	}
	if d.supervisor.Policy().Wait == api.WaitAfterHooks {
		slices.Reverse(stages)
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return err
		}
	}
	return d.supervisor.AwaitConditions(ctx)
}

// supersede marks the earlier revisions as superseded. It comes before the new one is marked as deployed,
// so that a crash between the two leaves a pending revision, which the next run finishes.
func (a *action) supersede(ctx context.Context) error {
	for _, rec := range a.earlier {
		var err error
		switch {
		case rec.Version == a.record.Version:
		case rec.Info.Status == helmrelease.StatusDeployed:
			err = a.setStatus(ctx, rec, helmrelease.StatusSuperseded, rec.Info.Description)
		case rec.Info.Status == helmrelease.StatusUninstalling:
			err = a.setStatus(ctx, rec, helmrelease.StatusUninstalled, describedAsKilled)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fail marks the revision as failed. One that was only cancelled stays pending, to be resumed.
func (d *deployment) fail(ctx context.Context, cause error) error {
	if backend.Interrupted(ctx) {
		return nil
	}
	ctx, cancel := backend.WithGrace(ctx)
	defer cancel()
	description := d.name + " failed"
	if !d.sensitive {
		description += fmt.Sprintf(": %.*s", descriptionLimit, cause.Error())
	}
	return d.setStatus(ctx, d.record, helmrelease.StatusFailed, description)
}
