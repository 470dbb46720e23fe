package health

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// AwaitReady waits for objects, given as the server returned them. Those that are already ready cost no
// request. In all waits, onWait may be nil, and is called whenever what is being waited for changes.
func (w *Watcher) AwaitReady(ctx context.Context, objects []*unstructured.Unstructured, rules *Rules, onWait func(string)) error {
	targets := make([]*target, len(objects))
	for i, obj := range objects {
		targets[i] = existing(obj, rules.judge)
		targets[i].fleeting = IsTransient(obj)
	}
	return w.await(ctx, targets, onWait)
}

// AwaitHook waits for a chart's hook as Helm does: for a Job or a Pod to end, and for nothing else.
func (w *Watcher) AwaitHook(ctx context.Context, hook *unstructured.Unstructured, onWait func(string)) error {
	run := existing(hook, judgeRun)
	run.fleeting = true
	return w.await(ctx, []*target{run}, onWait)
}

func existing(obj *unstructured.Unstructured, judge func(*unstructured.Unstructured) readiness) *target {
	return newTarget(obj, obj, func(live *unstructured.Unstructured) readiness {
		switch {
		case live != nil:
			return judge(live)
		case IsTransient(obj):
			return readiness{unsure, "it was deleted before it was seen to succeed"}
		}
		return readiness{failed, "it was deleted before it was ready"}
	})
}

// AwaitConditions waits for the rules' readyWhen, whose objects and kinds need not exist yet.
func (w *Watcher) AwaitConditions(ctx context.Context, rules *Rules, onWait func(string)) error {
	targets, err := rules.conditionTargets(ctx, w.cluster)
	if err != nil {
		return err
	}
	return w.await(ctx, targets, onWait)
}

// Awaited names the objects of the rules' readyWhen.
func (r *Rules) Awaited() (objects []*unstructured.Unstructured) {
	for _, want := range cmp.Or(r, &Rules{}).conditions {
		objects = append(objects, object.Named(schema.FromAPIVersionAndKind(want.APIVersion, want.Kind), cmp.Or(want.Namespace, r.namespace), want.Name))
	}
	return objects
}

func (r *Rules) conditionTargets(ctx context.Context, cluster *kube.Cluster) ([]*target, error) {
	if r == nil {
		return nil, nil
	}
	targets := make([]*target, len(r.conditions))
	return targets, kube.Each(r.conditions, func(i int, want api.ReadyWhen) error {
		obj := r.Awaited()[i]
		live, err := cluster.Get(ctx, obj)
		judge := func(live *unstructured.Unstructured) readiness { return judgeCondition(live, want) }
		targets[i] = newTarget(obj, live, judge)
		return err
	})
}

// AwaitGone waits for deleted objects to disappear. A new object with the same name counts as gone.
func (w *Watcher) AwaitGone(ctx context.Context, objects []*unstructured.Unstructured, onWait func(string)) error {
	targets := make([]*target, len(objects))
	err := kube.Each(objects, func(i int, obj *unstructured.Unstructured) error {
		judge := func(live *unstructured.Unstructured) readiness {
			switch {
			case live == nil, obj.GetUID() != "" && live.GetUID() != obj.GetUID():
				return readiness{state: ready}
			case len(live.GetFinalizers()) > 0:
				return readiness{waiting, "its deletion is held by the finalizer " + strings.Join(live.GetFinalizers(), ", ")}
			}
			return readiness{waiting, "it is being deleted"}
		}
		live, err := w.cluster.Get(ctx, obj)
		targets[i] = newTarget(obj, live, judge)
		return err
	})
	if err != nil {
		return err
	}
	return w.await(ctx, targets, onWait)
}

// Finding is an object that is not healthy, or one that deserves a warning.
type Finding struct {
	Object object.Key
	// Failed means that waiting will not help.
	Failed bool
	// Warning means that the object counts as healthy all the same.
	Warning bool
	Message string
}

func (f Finding) String() string { return f.Object.String() + ": " + f.Message }

// Check reads a release's objects and those of its readyWhen once, and returns what is wrong with them.
func Check(ctx context.Context, cluster *kube.Cluster, objects []*unstructured.Unstructured, rules *Rules) ([]Finding, error) {
	targets := make([]*target, len(objects))
	err := kube.Each(objects, func(i int, obj *unstructured.Unstructured) error {
		live, err := cluster.Get(ctx, obj)
		t := &target{object: obj, readiness: readiness{failed, missing.reason}}
		if live != nil {
			if t.readiness = lookCloser(ctx, cluster, live, rules.judge(live), longEnough); !isDone(t) {
				t.cause, _ = explain(ctx, cluster, live)
			}
		} else if IsTransient(obj) {
			t.readiness.state = ready
		}
		targets[i] = t
		return err
	})
	if err != nil {
		return nil, err
	}
	conditions, err := rules.conditionTargets(ctx, cluster)
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for _, t := range slices.Concat(targets, conditions) {
		if t.readiness.state != ready {
			findings = append(findings, Finding{
				Object: object.KeyOf(t.object), Failed: t.readiness.state == failed, Warning: t.readiness.state == tolerated, Message: t.reason(),
			})
		}
	}
	return findings, nil
}
