package fleet

import (
	"cmp"
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/rollout"
)

// jobInterval is how often the one Job that a set waits for is looked at.
const jobInterval = 2 * time.Second

// runJob makes a gate's Job if it is missing, and returns how it stands.
func (p *pass) runJob(ctx context.Context, pending *rollout.PendingJob) (map[string]rollout.Job, error) {
	job, err := p.Store.Cluster.Typed.BatchV1().Jobs(pending.Namespace).Get(ctx, pending.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		job, err = p.createJob(ctx, pending)
	}
	var state rollout.Job
	switch {
	case apierrors.IsInvalid(err), apierrors.IsForbidden(err), apierrors.IsNotFound(err), pending.Namespace == "":
		state.Problem = "cannot be made: " + err.Error()
	case err != nil:
		return nil, err
	case !metav1.IsControlledBy(job, p.set):
		state.Problem = "was not made by this set; delete it"
	default:
		for _, condition := range job.Status.Conditions {
			if condition.Status == corev1.ConditionTrue && condition.Type == batchv1.JobFailed {
				state.Problem = "failed (" + condition.Reason + "); delete it to run it again"
			}
			state.Succeeded = state.Succeeded || condition.Status == corev1.ConditionTrue && condition.Type == batchv1.JobComplete
		}
	}
	return map[string]rollout.Job{pending.Name: state}, nil
}

func (p *pass) createJob(ctx context.Context, pending *rollout.PendingJob) (*batchv1.Job, error) {
	spec, err := rollout.JobSpec(pending.JobGate)
	if err != nil {
		return nil, err
	}
	// A Job that deleted itself could do so before its outcome is seen, and would then run again.
	spec.TTLSecondsAfterFinished = nil
	pod := &spec.Template.Spec
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyNever)
	for i := range pod.Containers {
		pod.Containers[i].Env = append([]corev1.EnvVar{{Name: "KUBEPKG_SET", Value: p.set.Name}, {Name: "KUBEPKG_CHANGE", Value: p.desired.Change}}, pod.Containers[i].Env...)
	}
	jobs := p.Store.Cluster.Typed.BatchV1().Jobs(pending.Namespace)
	earlier, err := jobs.List(ctx, metav1.ListOptions{LabelSelector: api.LabelPackageSet + "=" + p.set.Name})
	if err != nil {
		return nil, err
	}
	for i := range earlier.Items {
		if job := &earlier.Items[i]; metav1.IsControlledBy(job, p.set) && job.Annotations[api.AnnotationPackageSetChange] != p.desired.Change {
			if err := jobs.Delete(ctx, job.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); err != nil && !apierrors.IsNotFound(err) {
				return nil, err
			}
		}
	}
	return jobs.Create(ctx, &batchv1.Job{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name:            pending.Name,
		Labels:          map[string]string{api.LabelPackageSet: p.set.Name},
		Annotations:     map[string]string{api.AnnotationPackageSetChange: p.desired.Change},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p.set, api.GroupVersion(p.Store.Group).WithKind("PackageSet"))},
	}}, metav1.CreateOptions{})
}
