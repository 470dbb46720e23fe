package operator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

var noticeReasons = map[notice.Kind]string{notice.Withdrawn: api.ReasonWithdrawn, notice.Advised: api.ReasonAffected, notice.Deprecated: api.ReasonDeprecated}

var revisionChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, _ := e.ObjectOld.(*api.Package)
	now, _ := e.ObjectNew.(*api.Package)
	return was.Status.CurrentRevision != now.Status.CurrentRevision
}}

// setUpAdvisories keeps the Advisory conditions true to the indexes and to the versions that run.
func (o *operator) setUpAdvisories(mgr manager.Manager) error {
	hasNewIndex := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, _ := e.ObjectOld.(*api.Repository)
		now, _ := e.ObjectNew.(*api.Repository)
		return was.Status.IndexDigest != now.Status.IndexDigest
	}})
	soon := handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { q.AddAfter(wholeCluster, time.Second) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { q.AddAfter(wholeCluster, time.Second) },
	}
	return builder.ControllerManagedBy(mgr).Named("advisory").Watches(&api.Package{}, soon, builder.WithPredicates(revisionChanged)).Watches(&api.Repository{}, soon, hasNewIndex).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: resync}, o.reportAdvisories(ctx)
		}))
}

func (o *operator) reportAdvisories(ctx context.Context) error {
	var packages api.PackageList
	var stored api.PackageSourceList
	settings, err := o.store.Settings(ctx)
	if err := errors.Join(err, o.cache.List(ctx, &packages, client.UnsafeDisableDeepCopy), o.cache.List(ctx, &stored, client.UnsafeDisableDeepCopy)); err != nil {
		return err
	}
	set, err := o.clients.sources(ctx, settings, true)
	if err != nil {
		return err
	}
	defer set.Close()
	return kube.Each(packages.Items, func(_ int, pkg api.Package) error {
		i := slices.IndexFunc(stored.Items, func(source api.PackageSource) bool { return source.Name == pkg.Name })
		if i < 0 || pkg.Status.CurrentRevision == 0 {
			return nil
		}
		published, err := set.Publication(ctx, &stored.Items[i])
		if err != nil {
			return nil // The Repository says what is wrong, and the last word on the package stands.
		}
		runs := resolve.Candidate{Version: pkg.Status.Version, Build: *cmp.Or(pkg.Status.Build, &stored.Items[i].Spec.Build)}
		return client.IgnoreNotFound(o.reportNotices(ctx, pkg.DeepCopy(), published.About(runs)))
	})
}

func (o *operator) reportNotices(ctx context.Context, pkg *api.Package, notices []notice.Notice) error {
	if len(notices) == 0 {
		_, err := store.UpdateStatus(ctx, o.store, pkg, func(now *api.Package) { meta.RemoveStatusCondition(&now.Status.Conditions, api.ConditionAdvisory) })
		return err
	}
	var texts []string
	for _, n := range notices {
		texts = append(texts, pkg.Status.Version+", "+n.String())
	}
	condition := metav1.Condition{Type: api.ConditionAdvisory, Status: metav1.ConditionTrue, Reason: noticeReasons[notices[0].Kind], Message: status.Clip(strings.Join(texts, "\n"))}
	var isNews bool
	_, err := store.UpdateStatus(ctx, o.store, pkg, func(now *api.Package) { isNews = meta.SetStatusCondition(&now.Status.Conditions, condition) })
	if err == nil && isNews {
		o.record(pkg, corev1.EventTypeWarning, condition.Reason, "Audit", condition.Message)
	}
	return err
}
