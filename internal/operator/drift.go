package operator

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/inspect"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

const (
	reasonDrifted   = "ObjectsChanged"
	reasonCorrected = "DriftCorrected"
	// driftSpread keeps the checks of many packages from falling due at once.
	driftSpread = 0.25
)

func (o *operator) setUpDrift(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("drift").Watches(&api.Package{}, handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) {
			q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.Object)}, wait.Jitter(o.DriftInterval, driftSpread))
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			was, _ := e.ObjectOld.(*api.Package)
			now, _ := e.ObjectNew.(*api.Package)
			// A new revision may have mended the drift, or changed what is done about it.
			if was.Status.CurrentRevision != now.Status.CurrentRevision && meta.IsStatusConditionTrue(now.Status.Conditions, api.ConditionDrifted) {
				q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(now)}, gather)
			}
		},
	}).Complete(reconcile.Func(o.checkDrift))
}

func (o *operator) checkDrift(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	later := reconcile.Result{RequeueAfter: wait.Jitter(o.DriftInterval, driftSpread)}
	record, err := o.readRecord(ctx, request.Name)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	pkg := record.Package
	var drifted []string
	if pkg.Spec.Drift != api.DriftIgnore && !pkg.Spec.Suspend {
		if drifted, err = o.driftOf(ctx, record); errors.Is(err, inspect.ErrUnsettled) {
			return later, nil
		} else if err != nil {
			o.Log.Warn("cannot check for drift", "package", pkg.Name, "cause", err)
			return later, nil
		}
	}
	message := someOf(drifted)
	updated, err := store.UpdateStatus(ctx, o.store, pkg, func(p *api.Package) {
		if message == "" {
			meta.RemoveStatusCondition(&p.Status.Conditions, api.ConditionDrifted)
			return
		}
		meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
			Type: api.ConditionDrifted, Status: metav1.ConditionTrue, Reason: reasonDrifted, Message: message, ObservedGeneration: pkg.Generation,
		})
	})
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if updated != pkg && message != "" {
		o.record(pkg, corev1.EventTypeWarning, reasonDrifted, "CheckDrift", message)
	}
	return later, nil
}

// driftOf describes the objects that have drifted and stay so.
func (o *operator) driftOf(ctx context.Context, record *state.Record) ([]string, error) {
	settings, err := o.store.Settings(ctx)
	if err != nil {
		return nil, err
	}
	found, err := inspect.FindDrift(ctx, o.store, settings, record)
	if err != nil || len(found.Objects) == 0 {
		return nil, err
	}
	var drifted []string
	for _, obj := range found.Objects {
		drifted = append(drifted, obj.String())
	}
	// An upgrade that began meanwhile looks like drift too.
	result := inspect.ErrUnsettled
	err = o.loop.WhileIdle(record.Name, func() error {
		now, err := o.readRecord(ctx, record.Name)
		if err != nil || !found.StillApplies(now) {
			return err
		}
		if result = nil; record.Package.Spec.Drift != api.DriftCorrect {
			return nil
		}
		if err := found.Fix(ctx, o.store.Cluster); err != nil {
			drifted = append([]string{"cannot correct it: " + err.Error()}, drifted...)
			return nil
		}
		o.record(record.Package, corev1.EventTypeNormal, reasonCorrected, "CorrectDrift", strings.Join(drifted, "; "))
		drifted = nil
		return nil
	})
	return drifted, errors.Join(err, result)
}
