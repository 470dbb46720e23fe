package install

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

func (x *execution) report(ctx context.Context, ready metav1.Condition) (err error) {
	// A write may have met a newer spec, which this change does not answer.
	ready.ObservedGeneration = x.change.Stored().Generation
	x.record.Package, err = Report(ctx, x.store, &x.record, Status{
		Ready: ready, Dependencies: x.dependencies(), HeldBack: x.heldBack(), Request: x.request, Backoff: x.options.Backoff,
	})
	return err
}

// heldBack is the operator's to report. A CLI's reason depends on its request, and would soon be stale.
func (x *execution) heldBack() *string {
	if x.options.Publishes {
		return &x.change.HeldBack
	}
	return nil
}

func (x *execution) dependencies(unready ...string) map[string]api.DependencyStatus {
	if x.change.move == moveRestore || x.change.move == moveRemove {
		return x.record.Package.Status.Dependencies
	}
	if x.notReady != nil {
		unready = append(unready, x.notReady.Package)
	}
	after := slices.DeleteFunc(slices.Clone(x.change.After), func(name string) bool {
		other := x.plan.Change(name)
		return other != nil && other.move == moveRemove
	})
	return dependencyStatuses(after, append(unready, x.change.unready...))
}

// announceWait says in the status what a change waits for. The CLI's user sees that in the plan.
func (x *execution) announceWait(ctx context.Context, awaited []*Job) (err error) {
	var unready []string
	var first *Job
	for _, job := range awaited {
		if !job.ended() && job.Change.move != moveSettle && job.Change.move != moveLeave {
			unready, first = append(unready, job.Change.Package), cmp.Or(first, job)
		}
	}
	if x.options.Publishes && first != nil {
		waiting := &reasonError{api.ReasonRequirementsNotMet, &NotReadyError{Package: first.Change.Package, Removing: first.Change.move == moveRemove}}
		x.record.Package, err = Report(ctx, x.store, &x.record, Status{Ready: blockedBy(waiting, x.change.move == moveRemove), Dependencies: x.dependencies(unready...)})
	}
	return err
}

// emit shows a step of the progress, and publishes it if a CLI is following from afar.
func (x *execution) emit(ctx context.Context, component string, phase Phase, detail string) {
	event := Event{Package: x.change.Package, Label: x.change.Label(component), Phase: phase, Detail: x.plan.Redactor.Text(detail)}
	if x.options.Events != nil {
		x.options.Events(event)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.progress = slices.DeleteFunc(x.progress, func(p api.ComponentProgress) bool { return p.Label == event.Label && p.Phase == string(Working) })
	x.progress = append(x.progress, api.ComponentProgress{Label: event.Label, Phase: string(phase), Detail: clip(event.Detail)})
	if !x.options.Publishes || x.request == "" {
		return
	}
	if patch, err := json.Marshal(map[string]api.PackageStatus{"status": {Progress: &api.Progress{Request: x.request, Components: x.progress}}}); err == nil {
		// Progress is a courtesy: the outcome is in the conditions.
		_, _ = x.store.Resource(store.Packages).Patch(ctx, x.change.Package, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
}
