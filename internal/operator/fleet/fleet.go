// Package fleet makes the operator a hub: it writes the Repositories and Packages of PackageSets
// to member Clusters, each of which runs an operator of its own.
package fleet

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/member"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/rollout"
)

const workers = 4

// Options configure a hub.
type Options struct {
	// Store is the hub's. Its API group is also that of the members.
	Store *store.Store
	// AllowUnsafeKubeconfigs is the flag member.UnsafeFlag.
	AllowUnsafeKubeconfigs bool
	// Record makes an Event.
	Record func(about client.Object, eventType, reason, action, message string)
}

type hub struct {
	Options
	// client reads from the manager's cache.
	client client.Client
	// stirred wakes all sets. It holds one event, since more would say nothing new.
	stirred chan event.GenericEvent
	leading context.Context
	stop    context.CancelFunc

	mu sync.Mutex
	// clusterQueue is set before the first reconcile.
	clusterQueue workqueue.TypedRateLimitingInterface[reconcile.Request]
	connections  map[string]*connection
	unwanted     map[string]unwanted
}

// Setup adds the Cluster and PackageSet controllers to a manager whose scheme has kubepkg's kinds.
func Setup(mgr manager.Manager, options Options) error {
	h := &hub{
		Options: options, client: mgr.GetClient(), stirred: make(chan event.GenericEvent, 1),
		connections: map[string]*connection{}, unwanted: map[string]unwanted{},
	}
	// Members outlive the reconcile that connects them, and end when the hub stops leading.
	h.leading, h.stop = context.WithCancel(context.Background())
	err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		<-ctx.Done()
		h.stop()
		return nil
	}))
	if err != nil {
		return err
	}
	settings := controller.Options{MaxConcurrentReconciles: workers}
	err = ctrl.NewControllerManagedBy(mgr).WithOptions(settings).
		For(&api.Cluster{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.clusterQueue = queue
			return nil
		})).
		Complete(reconcile.Func(h.reconcileCluster))
	if err != nil {
		return err
	}
	allSets := handler.EnqueueRequestsFromMapFunc(h.allSets)
	return ctrl.NewControllerManagedBy(mgr).WithOptions(settings).
		For(&api.PackageSet{}).
		// One set's change may free an object for another.
		Watches(&api.PackageSet{}, allSets, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&api.Cluster{}, allSets, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		WatchesRawSource(source.Channel(h.stirred, allSets)).
		Complete(reconcile.Func(h.reconcileSet))
}

func (h *hub) allSets(ctx context.Context, _ client.Object) []reconcile.Request {
	var sets api.PackageSetList
	if err := h.client.List(ctx, &sets, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "list PackageSets")
	}
	requests := make([]reconcile.Request, len(sets.Items))
	for i := range sets.Items {
		requests[i].Name = sets.Items[i].Name
	}
	return requests
}

// memberChanged wakes the Cluster and all sets. It never blocks.
func (h *hub) memberChanged(name string) {
	h.clusterQueue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}})
	select {
	case h.stirred <- event.GenericEvent{Object: &api.Cluster{}}:
	default:
	}
}

// member returns the connection to a Cluster, or nil if there is none yet.
func (h *hub) member(cluster *api.Cluster) *member.Member {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.connections[cluster.Name]; c != nil && c.uid == cluster.UID && c.generation == cluster.Generation {
		return c.Member
	}
	return nil
}

func (h *hub) view(cluster *api.Cluster) rollout.View {
	if m := h.member(cluster); m != nil {
		return m.State().View
	}
	return rollout.View{Link: rollout.Connecting}
}
