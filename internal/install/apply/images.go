package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/prepull"
	"github.com/kubepkg/kubepkg/internal/install/pullsecret"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// giveLogin copies the image pull Secret to the namespaces of the workloads among some objects.
func (s *supervisor) giveLogin(ctx context.Context, objects ...*unstructured.Unstructured) error {
	setting := s.x.plan.Settings.ImagePullSecret
	if setting == "" {
		return nil
	}
	var namespaces []string
	for _, obj := range objects {
		// The release's own namespace has had it since before its first object.
		if namespace := obj.GetNamespace(); object.IsWorkload(obj) && namespace != s.ref.Namespace && !slices.Contains(namespaces, namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	return kube.Each(namespaces, func(_ int, namespace string) error { return pullsecret.Copy(ctx, s.x.store, setting, namespace) })
}

// PrePull pulls the images of all tasks that ask for that. It writes nothing of kubepkg's, so a failure leaves the cluster as it was.
func (r *Runner) PrePull(ctx context.Context, p *plan.Plan, tasks []Task) error {
	failures := make([]error, len(tasks))
	_ = kube.Each(tasks, func(i int, task Task) error {
		if err := r.prePull(ctx, p, &task, newProgress(r, p, &task)); err != nil {
			failures[i] = fmt.Errorf("%s: %w", task.Change.Package, p.Redactor.Error(err))
		}
		return nil
	})
	return status.List("the images of several packages cannot be pulled", slices.DeleteFunc(failures, func(err error) bool { return err == nil }))
}

func (r *Runner) prePull(ctx context.Context, p *plan.Plan, task *Task, shown *progress) error {
	change := task.Change
	next, current, err := p.PrePulled(ctx, change)
	if err != nil || len(next) == 0 {
		return err
	}
	err = prepull.Run(ctx, r.store, prepull.Input{
		Package: change.Package, Next: next, Current: current, PullSecret: p.Settings.ImagePullSecret,
		Timeout: cmp.Or(task.Timeout, change.Target.Package.Spec.Timeout()),
		Show:    func(phase status.Phase, detail string) { shown.emit(context.WithoutCancel(ctx), "", phase, detail) },
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	return status.WithReason(api.ReasonPrePullFailed, hint.With(err, "its releases are unchanged; fix the cause, or skip the pull with --pre-pull=false"))
}
