package operator

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/inspect"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/operator/vitals"
)

const (
	// healthGather lets the events of one mishap end in one look.
	healthGather = 500 * time.Millisecond
	// healthPoll is for what no watch shows: kinds that cannot be watched, and the pods of a workload that is unwell.
	healthPoll    = 30 * time.Second
	healthWorkers = 4
)

// healthChecker keeps the Healthy conditions true.
type healthChecker struct {
	*operator
	watch *vitals.Watch
	// known has a *checked for each package. The controller never has two reconciles of one name.
	known sync.Map
}

// checked is what was found of one revision.
type checked struct {
	revision string
	vitals   *inspect.Vitals
	// complete says that all of its objects are watched.
	complete bool
	// well says that all were healthy at the last look, so that only those which have changed need another.
	well bool
}

func (o *operator) setUpHealth(mgr manager.Manager) error {
	h := &healthChecker{operator: o}
	needsLook := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, _ := e.ObjectOld.(*api.Package)
		now, _ := e.ObjectNew.(*api.Package)
		return settledRevision(was) != settledRevision(now) || meta.FindStatusCondition(now.Status.Conditions, api.ConditionHealthy) == nil
	}}
	return builder.ControllerManagedBy(mgr).Named("health").WithOptions(controller.Options{MaxConcurrentReconciles: healthWorkers}).
		For(&api.Package{}, builder.WithPredicates(needsLook)).
		WatchesRawSource(source.Func(func(ctx context.Context, q queue) error {
			h.watch = vitals.New(ctx, o.store.Cluster, func(pkg string) {
				q.AddAfter(reconcile.Request{NamespacedName: types.NamespacedName{Name: pkg}}, healthGather)
			})
			return nil
		})).
		Complete(h)
}

// settledRevision identifies a Package's newest revision, or is "" while the package changes or goes.
func settledRevision(pkg *api.Package) string {
	ready := meta.FindStatusCondition(pkg.Status.Conditions, api.ConditionReady)
	if ready == nil || ready.Reason == api.ReasonProgressing || len(pkg.Status.History) == 0 || pkg.DeletionTimestamp != nil {
		return ""
	}
	return fmt.Sprint(pkg.UID, " ", pkg.Status.History[0].Revision)
}

func (h *healthChecker) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pkg := &api.Package{}
	if err := h.cache.Get(ctx, request.NamespacedName, pkg); err != nil {
		h.known.Delete(request.Name)
		h.watch.Forget(request.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	revision := settledRevision(pkg)
	if revision == "" {
		return reconcile.Result{}, nil
	}
	poll := reconcile.Result{RequeueAfter: wait.Jitter(healthPoll, driftSpread)}
	found, problems, err := h.look(ctx, pkg.Name, revision)
	if err != nil {
		if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
			h.Log.Warn("cannot check the health", "package", pkg.Name, "cause", err)
		}
		return poll, nil
	}
	if err := h.report(ctx, pkg, revision, problems); err != nil || found.well && found.complete {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return poll, nil
}

// look returns what is wrong with a revision's objects. It watches them before it reads them, so no change is missed.
func (h *healthChecker) look(ctx context.Context, name, revision string) (found *checked, problems []string, err error) {
	if known, has := h.known.Load(name); has && known.(*checked).revision == revision {
		found = known.(*checked)
	}
	if found == nil || !found.well {
		record, settings, err := h.read(ctx, name)
		if err != nil {
			return nil, nil, err
		}
		found = &checked{revision: revision}
		if found.vitals, err = inspect.ReadVitals(ctx, h.store, settings, record); err != nil {
			return nil, nil, err
		}
		h.known.Store(name, found)
	}
	if !found.complete {
		found.complete = h.watch.Follow(ctx, name, found.vitals.Objects())
	}
	if found.well, err = found.vitals.AreWell(ctx, h.store.Cluster, h.watch.Take(name).Has); found.well || err != nil {
		return found, nil, err
	}
	problems, err = h.explain(ctx, name)
	return found, problems, err
}

func (h *healthChecker) read(ctx context.Context, name string) (*state.Record, state.Settings, error) {
	record, err := h.readRecord(ctx, name)
	if err == nil && record.Latest() == nil {
		err = inspect.ErrUnsettled
	}
	if err != nil {
		return nil, state.Settings{}, err
	}
	settings, err := h.store.Settings(ctx)
	return record, settings, err
}

// explain gives the problems as `status` does, with their secrets hidden.
func (h *healthChecker) explain(ctx context.Context, name string) (problems []string, err error) {
	record, settings, err := h.read(ctx, name)
	if err != nil {
		return nil, err
	}
	components, err := inspect.Health(ctx, h.store, settings, record)
	for _, component := range components {
		if problems = append(problems, component.Problems...); component.Revision == 0 {
			problems = append(problems, "the release "+component.Release.String()+" is missing")
		}
	}
	return problems, err
}

func (h *healthChecker) report(ctx context.Context, pkg *api.Package, revision string, problems []string) error {
	condition := metav1.Condition{Type: api.ConditionHealthy, Status: metav1.ConditionTrue, Reason: api.ReasonObjectsHealthy, Message: "all of its objects are healthy"}
	if len(problems) > 0 {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, api.ReasonObjectsUnhealthy, status.Clip(someOf(problems))
	}
	var turned bool
	_, err := store.UpdateStatus(ctx, h.store, pkg, func(now *api.Package) {
		if turned = false; settledRevision(now) == revision {
			turned = meta.IsStatusConditionFalse(now.Status.Conditions, api.ConditionHealthy) != (len(problems) > 0)
			meta.SetStatusCondition(&now.Status.Conditions, condition)
		}
	})
	if err == nil && turned {
		eventType := corev1.EventTypeNormal
		if len(problems) > 0 {
			eventType = corev1.EventTypeWarning
		}
		h.record(pkg, eventType, condition.Reason, "CheckHealth", condition.Message)
	}
	return err
}

// someOf joins the first of some texts about objects.
func someOf(texts []string) string {
	const shown = 10
	if len(texts) > shown {
		texts = append(texts[:shown:shown], "and more")
	}
	return strings.Join(texts, "; ")
}
