package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// report writes the Package's status with a Ready condition, and so answers the task's request.
func (x *execution) report(ctx context.Context, ready metav1.Condition) error {
	// The Package may have a newer spec by now, which this change does not answer.
	ready.ObservedGeneration = x.task.Package.Generation
	update := status.Update{Ready: ready, Dependencies: x.dependencies(), Request: x.task.Request(), Backoff: x.runner.options.Backoff}
	// A CLI's reason for holding a package back depends on its request, and would soon be stale.
	if x.runner.options.Unattended {
		update.HeldBack, update.Waiting = &x.change.HeldBack, &x.change.Waiting
		update.Diagnosis = x.diagnosis()
	}
	return x.journal.Report(ctx, update)
}

func (x *execution) reportBlocked(ctx context.Context, cause error) error {
	return x.report(ctx, status.Blocked(cause, x.change.Op == intent.Remove))
}

// reportWaiting says in the status which jobs the change waits for. A CLI's user sees that in the plan instead.
func (x *execution) reportWaiting(ctx context.Context, awaited []*Job) error {
	busy := slices.DeleteFunc(slices.Clone(awaited), func(job *Job) bool { return job.Ended() || job.Change.KeepsReleases() })
	if !x.runner.options.Unattended || len(busy) == 0 {
		return nil
	}
	var unready []string
	for _, job := range busy {
		unready = append(unready, job.Change.Package)
	}
	waiting := status.Blocked(busy[0].notReady(), x.change.Op == intent.Remove)
	return x.journal.Report(ctx, status.Update{Ready: waiting, Dependencies: x.dependencies(unready...)})
}

// dependencies says which of the packages that the change needs are ready. Those in unready are not.
func (x *execution) dependencies(unready ...string) map[string]api.DependencyStatus {
	if x.change.Op == intent.Restore || x.change.Op == intent.Remove {
		return x.journal.Record().Package.Status.Dependencies
	}
	if x.skippedFor != nil {
		unready = append(unready, x.skippedFor.Package)
	}
	needed := slices.DeleteFunc(slices.Clone(x.change.After), x.plan.Removes)
	return status.Dependencies(needed, append(unready, x.task.Unready...))
}
