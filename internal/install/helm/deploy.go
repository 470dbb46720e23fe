package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/crd"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/merge"
)

const (
	// graceTime is how long recording a failure may take after the deadline has passed.
	graceTime = 30 * time.Second
	// descriptionLimit is how many characters of a failure go into its record.
	descriptionLimit = 500
)

// action is one change to one release.
type action struct {
	*helm
	supervisor backend.Supervisor
	past       *history
	record     *record
	// earlier are the revisions whose objects may be in the cluster, oldest first.
	earlier []*record
	// previous are their objects, in that order.
	previous []*unstructured.Unstructured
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
	ownedCRDs []string
}

func (a *action) loadEarlier(ctx context.Context, entries []*entry) error {
	for _, e := range entries {
		rec, err := a.load(ctx, a.past.ref, e.revision)
		if err != nil {
			return err
		}
		objects, err := a.objectsOf(ctx, rec.Release, nil)
		if err != nil {
			return err
		}
		a.earlier, a.previous = append(a.earlier, rec), append(a.previous, objects...)
	}
	return nil
}

// resume finishes the revision that a killed run began. Its recorded manifest is used, so that
// values made at random stay what the cluster may already have.
func (d *deployment) resume(ctx context.Context, unfinished *entry) (_ backend.Result, err error) {
	if d.record, err = d.load(ctx, d.past.ref, unfinished.revision); err != nil {
		return backend.Result{}, err
	}
	if d.objects, err = d.objectsOf(ctx, d.record.Release, nil); err != nil {
		return backend.Result{}, err
	}
	d.past.entries, d.resumed = d.past.entries[:len(d.past.entries)-1], true
	return d.run(ctx)
}

func (d *deployment) run(ctx context.Context) (backend.Result, error) {
	if err := d.loadEarlier(ctx, d.past.inEffect()); err != nil {
		return backend.Result{}, err
	}
	if !d.resumed {
		if err := d.begin(ctx); err != nil {
			return backend.Result{}, err
		}
	}
	result := backend.Result{Revision: d.record.Version, Notes: d.record.Info.Notes}
	if err := d.converge(ctx); err != nil {
		return result, errors.Join(err, d.fail(ctx, err))
	}
	// The work is done, so a deadline that passes now must not leave it pending.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), graceTime)
	defer cancel()
	if err := d.supersede(ctx); err != nil {
		return result, err
	}
	return result, d.setStatus(ctx, d.record, release.StatusDeployed, d.done)
}

// begin records the revision before anything of it is written.
func (d *deployment) begin(ctx context.Context) error {
	info := d.record.Info
	info.LastDeployed = helmtime.Now()
	info.FirstDeployed = info.LastDeployed
	for _, rec := range d.earlier {
		info.FirstDeployed = rec.Info.FirstDeployed
		if rec.Info.Status.IsPending() {
			if err := d.setStatus(ctx, rec, release.StatusFailed, "Interrupted"); err != nil {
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
	written, err := d.writeObjects(ctx)
	if err != nil {
		return err
	}
	wanted := kube.ByKey(d.objects)
	dropped := slices.DeleteFunc(slices.Clone(d.previous), func(obj *unstructured.Unstructured) bool { return wanted[kube.KeyOf(obj)] != nil })
	// Nothing waits for the last of these to go: a claim, for one, stays until the pods that use it are replaced.
	if _, err := d.remove(ctx, dropped); err != nil {
		return err
	}
	if err := d.supervisor.AwaitReady(ctx, written); err != nil {
		return err
	}
	if err := d.runHooks(ctx, d.after); err != nil {
		return err
	}
	return d.supervisor.AwaitConditions(ctx)
}

func (d *deployment) writeObjects(ctx context.Context) ([]*unstructured.Unstructured, error) {
	previous := map[kube.Key][]*unstructured.Unstructured{}
	for _, obj := range d.previous {
		previous[kube.KeyOf(obj)] = append(previous[kube.KeyOf(obj)], obj)
	}
	// An object that no revision had is most likely new, so it is not read first.
	changes := make([]merge.Change, len(d.objects))
	err := kube.Each(d.objects, func(i int, obj *unstructured.Unstructured) (err error) {
		changes[i] = merge.Change{Previous: previous[kube.KeyOf(obj)], Desired: obj}
		if obj.GetName() != "" && (changes[i].Previous != nil || crd.Is(obj) || d.resumed) {
			changes[i].Live, err = d.cluster.Get(ctx, obj)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	written := make([]*unstructured.Unstructured, len(d.objects))
	start := 0
	for _, run := range byKind(d.objects) {
		err := kube.Each(run, func(i int, _ *unstructured.Unstructured) (err error) {
			written[start+i], err = d.writeObject(ctx, changes[start+i])
			return err
		})
		if err != nil {
			return nil, err
		}
		start += len(run)
	}
	return written, nil
}

func (d *deployment) writeObject(ctx context.Context, change merge.Change) (*unstructured.Unstructured, error) {
	if d.operation == rollback && crd.Is(change.Desired) {
		// Going back must not cost the data that came in since.
		if _, err := crd.Check(ctx, d.cluster, change.Desired, change.Live); err != nil {
			return change.Live, ctx.Err()
		}
	}
	if kube.IsFailedJob(change.Live) && !d.resumed {
		// It can neither be changed nor run again, so it would fail every later revision too.
		deleted, err := d.deleteAll(ctx, []*unstructured.Unstructured{change.Live}, d.isOurs)
		if err == nil && len(deleted) > 0 {
			change.Live, err = nil, d.supervisor.AwaitGone(ctx, deleted)
		}
		if err != nil {
			return nil, err
		}
	}
	if change.Live == nil && crd.Is(change.Desired) && slices.Contains(d.ownedCRDs, change.Desired.GetName()) {
		setMetadata(change.Desired, "annotations", api.AnnotationOwnedBy, d.record.Labels[api.LabelPackage])
	}
	return d.writeAfresh(ctx, change)
}

// writeAfresh applies a change, waiting out an object of that name that is on its way out.
func (a *action) writeAfresh(ctx context.Context, change merge.Change) (*unstructured.Unstructured, error) {
	live, err := merge.Apply(ctx, a.cluster, change)
	if err == nil && live.GetDeletionTimestamp() != nil {
		if err := a.supervisor.AwaitGone(ctx, []*unstructured.Unstructured{live}); err != nil {
			return nil, err
		}
		live, err = merge.Apply(ctx, a.cluster, merge.Change{Desired: change.Desired})
	}
	if err != nil {
		return nil, err
	}
	return live, crd.AwaitServed(ctx, a.cluster, live)
}

// supersede retires the earlier revisions. It comes before the new one is marked, so that a crash
// between the two leaves something pending, which the next run finishes.
func (a *action) supersede(ctx context.Context) error {
	for _, rec := range a.earlier {
		var err error
		switch {
		case rec.Version == a.record.Version:
		case rec.Info.Status == release.StatusDeployed:
			err = a.setStatus(ctx, rec, release.StatusSuperseded, rec.Info.Description)
		case rec.Info.Status == release.StatusUninstalling:
			err = a.setStatus(ctx, rec, release.StatusUninstalled, "Interrupted")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fail records a failure. A revision that was only stopped stays pending, to be resumed.
func (d *deployment) fail(ctx context.Context, cause error) error {
	if errors.Is(ctx.Err(), context.Canceled) || kube.CheckFence(ctx) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), graceTime)
	defer cancel()
	description := d.name + " failed"
	if !d.sensitive {
		description += fmt.Sprintf(": %.*s", descriptionLimit, cause.Error())
	}
	return d.setStatus(ctx, d.record, release.StatusFailed, description)
}
