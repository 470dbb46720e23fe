package health

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

const (
	// lookPause is the time between two looks at what no watch shows, and between two tries to watch.
	lookPause = time.Second
	// explainEvery says at which of those looks an unready object's pods are read.
	explainEvery = 5
	// discoveryPause is the polling interval for a kind that is not served yet. Discovery has no watch.
	discoveryPause = 500 * time.Millisecond
)

// wait is one call's targets and their progress.
type wait struct {
	*Watcher
	onWait  func(string)
	started time.Time

	// mu guards what the progress shows of each target. Only a target's own goroutine changes it.
	mu       sync.Mutex
	targets  []*target
	reported string
}

// await returns when all targets are ready, when one fails, or when ctx ends. Failing to read a target does not end it.
func (w *Watcher) await(ctx context.Context, targets []*target, onWait func(string)) error {
	all := &wait{Watcher: w, started: time.Now(), targets: slices.DeleteFunc(targets, isDone)}
	siblings := map[object.Key]int{}
	for _, t := range all.targets {
		if t.readiness.state == failed {
			return all.failure(ctx, t)
		}
		siblings[t.place()]++
	}
	all.update(func() { all.onWait = onWait })

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group sync.WaitGroup
	for _, t := range all.targets {
		t.alone = siblings[t.place()] == 1
		group.Go(func() {
			if err := all.follow(running, t); err != nil {
				stop(err)
			}
		})
	}
	group.Wait()
	all.onWait = nil
	switch {
	case len(all.unready()) == 0:
	case ctx.Err() == nil:
		return context.Cause(running)
	default:
		if err := all.gaveUp(ctx); err != nil {
			return err
		}
	}
	all.warnOfTolerated(ctx)
	return nil
}

func isDone(t *target) bool { return t.readiness.state == ready || t.readiness.state == tolerated }

// warnOfTolerated reads the targets again first, since they may have turned ready while others were waited for.
func (w *wait) warnOfTolerated(ctx context.Context) {
	doubtful := slices.DeleteFunc(slices.Clone(w.targets), func(t *target) bool { return t.readiness.state != tolerated })
	w.lookAgain(ctx, doubtful)
	for _, t := range doubtful {
		if t.readiness.state != ready {
			w.warn(w.describe(t))
		}
	}
}

// follow watches a target until it is done or has failed, and starts again whenever it loses sight of it.
func (w *wait) follow(ctx context.Context, t *target) error {
	for {
		err := w.watch(ctx, t)
		switch {
		case t.readiness.state == failed:
			return w.failure(ctx, t)
		case err == nil || ctx.Err() != nil:
			return nil
		case w.life.Err() != nil:
			return err
		case apierrors.IsForbidden(err) && !t.alone:
			// One object can be followed with the right to get it.
			t.alone = true
			continue
		}
		w.update(func() { t.unreadable = err })
		select {
		case <-time.After(lookPause):
			w.reread(ctx, t)
		case <-ctx.Done():
			return nil
		}
	}
}

// reread asks the server for a target, and reports whether it answered.
func (w *wait) reread(ctx context.Context, t *target) bool {
	live, err := w.cluster.Get(kube.WithPatience(ctx, watchPatience), t.object)
	if err != nil {
		return false
	}
	w.update(func() { t.unreadable = nil })
	// Only its watch can still tell how a fleeting target has ended.
	if replaced := live == nil || live.GetUID() != t.object.GetUID(); !t.fleeting || !replaced {
		w.see(t, live)
	}
	return true
}

func (w *wait) see(t *target, live *unstructured.Unstructured) {
	w.update(func() {
		if t.live, t.unreadable = live, nil; live != nil {
			t.object = live
		}
	})
}

// assess judges a target by its latest state.
func (w *wait) assess(ctx context.Context, t *target, waited time.Duration) {
	next := lookCloser(ctx, w.cluster, t.object, t.judge(t.live), waited)
	w.update(func() { t.readiness = next })
}

// watch returns nil once the target is done or has failed, or when ctx ends.
func (w *wait) watch(ctx context.Context, t *target) error {
	mapping, err := w.mapping(ctx, t)
	if err != nil || mapping == nil {
		return err
	}
	latest, done := w.subscribeTo(t, mapping)
	defer done()
	ticker := time.NewTicker(lookPause)
	defer ticker.Stop()
	// A look that fails is not tried again, since the next one comes soon.
	once := kube.WithPatience(ctx, 0)
	for ticks, due := 0, true; ; {
		seen, before := latest(), t.live
		if err := w.observe(ctx, t, seen); err != nil {
			return err
		}
		changed := versionOf(t.live) != versionOf(before)
		if due || changed {
			w.assess(once, t, time.Since(w.started))
		}
		if t.readiness.state != waiting {
			return nil
		}
		if changed || due && ticks%explainEvery == 0 {
			w.replaceStuckPods(once, t)
		}
		select {
		case <-seen.outdated:
			due = false
		case <-ticker.C:
			if ticks, due = ticks+1, true; ticks%explainEvery == 0 || t.deletesFailedPods() {
				w.explain(once, t)
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func versionOf(live *unstructured.Unstructured) string {
	if live == nil {
		return ""
	}
	return live.GetResourceVersion()
}

func (w *wait) subscribeTo(t *target, mapping *meta.RESTMapping) (latest func() *view, done func()) {
	s := scope{resource: mapping.Resource}
	if kube.Namespaced(mapping) {
		s.namespace = t.object.GetNamespace()
	}
	if t.alone || s.namespace == "" {
		s.name = t.object.GetName()
	}
	ended := func(*unstructured.Unstructured) bool { return false }
	if t.fleeting {
		// A watch of its own replays all that has happened since the object was written, and stops at its end.
		s.name, s.uid = t.object.GetName(), t.object.GetUID()
		ended = func(live *unstructured.Unstructured) bool { return live == nil || t.judge(live).hasEnded() }
	}
	return w.subscribe(s, t.object, ended)
}

// mapping waits for the target's kind to be served. It returns nil if the target needs no further waiting.
func (w *wait) mapping(ctx context.Context, t *target) (*meta.RESTMapping, error) {
	for {
		mapping, err := w.cluster.Mapping(ctx, t.object.GroupVersionKind())
		if !kube.IsNotServed(err) {
			return mapping, err
		}
		without := t.judge(nil)
		w.update(func() { t.readiness = readiness{without.state, err.Error()} })
		if without.hasEnded() {
			return nil, nil
		}
		select {
		case <-time.After(discoveryPause):
		case <-ctx.Done():
			return nil, nil
		}
	}
}

// observe updates the target from a watch's latest view.
func (w *wait) observe(ctx context.Context, t *target, seen *view) error {
	if seen.objects == nil && seen.err == nil {
		return nil
	}
	// NotFound means that the kind has gone, and all its objects with it.
	if seen.err != nil && (!apierrors.IsNotFound(seen.err) || t.judge(nil).state == waiting) {
		return seen.err
	}
	live := seen.objects[t.object.GetName()]
	if uid := t.object.GetUID(); uid != "" && (live == nil || live.GetUID() != uid) && !t.fleeting {
		// A shared watch can lag behind the write that created the object, so read it directly.
		var err error
		if live, err = w.cluster.Get(ctx, t.object); err != nil {
			return err
		}
	} else if live != nil && live.GetGeneration() < t.object.GetGeneration() {
		return nil
	}
	w.see(t, live)
	return nil
}

// update changes a target under the lock, and calls onWait if that changes what is being waited for.
func (w *wait) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	if w.onWait == nil {
		return
	}
	// A target that is unsure is about to be looked at, and may well need no wait.
	unready := slices.DeleteFunc(w.unready(), func(t *target) bool { return t.readiness.state != waiting })
	if len(unready) == 0 {
		return
	}
	progress := w.describe(unready[0])
	if len(unready) > 1 {
		progress += fmt.Sprintf(" (and %d more)", len(unready)-1)
	}
	if progress != w.reported {
		w.reported = progress
		w.onWait(progress)
	}
}

func (w *wait) unready() []*target { return slices.DeleteFunc(slices.Clone(w.targets), isDone) }
