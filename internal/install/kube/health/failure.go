package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

const (
	// objectsNamed is how many unready objects an error lists.
	objectsNamed = 5
	// graceTime is how long each last look at the cluster may take once a wait is over.
	graceTime = 5 * time.Second
)

func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), graceTime)
}

// failure returns the error for a target that has failed.
func (w *wait) failure(ctx context.Context, t *target) error {
	ctx, cancel := withGrace(ctx)
	defer cancel()
	w.explain(ctx, t)
	return w.withEvidence(ctx, t, &FailedError{Object: t.object, reason: w.reasonOf(t)})
}

// FailedError says that waiting for an object will not help.
type FailedError struct {
	Object *unstructured.Unstructured
	reason string
}

func (e *FailedError) Error() string {
	return fmt.Sprintf("%s failed: %s", object.KeyOf(e.Object), e.reason)
}

// gaveUp ends a wait whose context has ended. After a timeout its error lists the unready objects.
func (w *wait) gaveUp(ctx context.Context) error {
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return context.Cause(ctx)
	}
	// A watch that was cut off may not have caught up yet.
	w.lookAgain(ctx, w.unready())
	unready := w.unready()
	if len(unready) == 0 {
		return nil
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	named := unready[:min(len(unready), objectsNamed)]
	for _, t := range named {
		w.explain(ctx, t)
	}
	// What crashes comes first, since the others often just wait for it.
	first := max(0, slices.IndexFunc(named, func(t *target) bool { return t.pod != nil && crashing(t.pod) != nil }))
	named[0], named[first] = named[first], named[0]
	var parts []string
	for _, t := range named {
		parts = append(parts, w.describe(t))
	}
	if len(unready) > objectsNamed {
		parts = append(parts, fmt.Sprintf("%d more", len(unready)-objectsNamed))
	}
	return w.withEvidence(ctx, named[0], timeoutError(strings.Join(parts, ", and for ")))
}

// lookAgain judges targets for the last time, by what the server says now.
func (w *wait) lookAgain(ctx context.Context, targets []*target) {
	ctx, cancel := withGrace(ctx)
	defer cancel()
	_ = kube.Each(targets, func(_ int, t *target) error {
		if w.reread(ctx, t) && t.judge(t.live).state != failed {
			w.assess(ctx, t, longEnough)
		}
		return nil
	})
}

// explain notes why a target is not ready. It reads the log of each crash at once, since a Job may delete
// its pod before it is seen to fail.
func (w *wait) explain(ctx context.Context, t *target) {
	cause, pod := explain(ctx, w.cluster, t.object)
	isJob := t.object.GroupVersionKind().GroupKind() == jobKind
	if podHasGone := pod == nil && t.crash.Pod != nil; podHasGone || ctx.Err() != nil {
		return
	}
	w.update(func() { t.cause, t.pod = cause, pod })
	if pod == nil || crashing(pod) == nil || !isJob {
		return
	}
	if kept := t.crash.Pod; kept == nil || kept.ResourceVersion != pod.ResourceVersion {
		if found := readLog(ctx, w.cluster, pod); found.Log != "" || t.crash.Log == "" {
			t.crash = found
		}
	}
}

// withEvidence adds the log, the events and the next steps to the error about a target.
func (w *wait) withEvidence(ctx context.Context, t *target, err error) error {
	found := t.crash
	if found.Log == "" {
		pod := t.pod
		if pod == nil {
			pod = runningPod(ctx, w.cluster, t.object)
		}
		if pod != nil {
			found = readLog(ctx, w.cluster, pod)
		}
	}
	var about []metav1.Object
	if t.object.GetUID() != "" {
		about = append(about, t.object)
	}
	if found.Pod != nil && found.Pod.UID != t.object.GetUID() {
		about = append(about, found.Pod)
	}
	// The error has said some of them already.
	for _, event := range warningsOf(ctx, w.cluster, about...) {
		if !strings.Contains(err.Error(), event.Message) {
			found.Events = append(found.Events, event)
		}
	}
	return hint.With(&evidenceError{err, found}, "%s", cmp.Or(t.advice, nextStep(t.object)))
}

type timeoutError string

func (e timeoutError) Error() string { return "timed out waiting for " + string(e) }
func (e timeoutError) Unwrap() error { return context.DeadlineExceeded }

func nextStep(obj *unstructured.Unstructured) string {
	command := "kubectl describe " + strings.ToLower(obj.GroupVersionKind().GroupKind().String()) + " " + obj.GetName()
	if obj.GetNamespace() != "" {
		command += " -n " + obj.GetNamespace()
	}
	if obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) > 0 {
		return fmt.Sprintf("see `%s`, get the finalizer's controller working, and run this again", command)
	}
	return fmt.Sprintf("see `%s`", command)
}
