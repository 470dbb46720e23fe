package fleet

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/member"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/rollout"
)

// How long a kubeconfig is used before its Secret is read again, for a member that is up or not.
const (
	rereadWhileUp   = 5 * time.Minute
	rereadWhileDown = 5 * time.Second
)

// connection is a member together with what it was made from.
type connection struct {
	*member.Member
	uid        types.UID
	generation int64
	// source is the digest of the kubeconfig, or what is wrong with its Secret.
	source string
	readAt time.Time
}

func (c *connection) untilReread() time.Duration {
	if c.State().Link == rollout.Up {
		return time.Until(c.readAt.Add(rereadWhileUp))
	}
	return time.Until(c.readAt.Add(rereadWhileDown))
}

func (h *hub) reconcileCluster(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster := &api.Cluster{}
	if err := h.client.Get(ctx, request.NamespacedName, cluster); apierrors.IsNotFound(err) {
		h.replace(request.Name, nil)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	c, err := h.connect(ctx, cluster)
	if err != nil {
		return reconcile.Result{}, err
	}
	result := reconcile.Result{RequeueAfter: max(c.untilReread(), time.Second)}
	state := c.State()
	if state.Link == rollout.Connecting {
		return result, nil
	}
	ready := metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionFalse, Reason: api.ReasonUnreachable, Message: state.Problem, ObservedGeneration: cluster.Generation}
	next := cluster.DeepCopy()
	if state.Version != "" {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, api.ReasonReachable, cmp.Or(state.Problem, "connected")
		next.Status.KubernetesVersion = state.Version
	}
	if meta.SetStatusCondition(&next.Status.Conditions, ready); equality.Semantic.DeepEqual(cluster.Status, next.Status) {
		return result, nil
	}
	// Status writes cause no reconcile, so look again once the cache has this one.
	result.RequeueAfter = time.Second
	return result, ignoreStale(h.client.Status().Update(ctx, next))
}

// ignoreStale drops the errors of a write that was planned from an object which has changed since.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// connect returns the Cluster's connection, made anew if its kubeconfig has changed.
func (h *hub) connect(ctx context.Context, cluster *api.Cluster) (*connection, error) {
	h.mu.Lock()
	old := h.connections[cluster.Name]
	h.mu.Unlock()
	current := old != nil && old.uid == cluster.UID && old.generation == cluster.Generation
	if current && old.untilReread() > 0 {
		return old, nil
	}
	ref := cluster.Spec.KubeconfigSecretRef
	key := cmp.Or(ref.Key, api.DefaultKubeconfigKey)
	c := &connection{uid: cluster.UID, generation: cluster.Generation, readAt: time.Now()}
	secret, err := h.Store.Cluster.Typed.CoreV1().Secrets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err), ref.Name == "" || ref.Namespace == "":
		c.source = fmt.Sprintf("read the Secret %s/%s: %v", ref.Namespace, ref.Name, err)
		c.Member = member.Broken(c.source)
	case err != nil:
		return nil, err
	case secret.Data[key] == nil:
		c.source = fmt.Sprintf("the Secret %s/%s has no key %s", ref.Namespace, ref.Name, key)
		c.Member = member.Broken(c.source)
	default:
		c.source = api.Digest(secret.Data[key])
	}
	if current && old.source == c.source {
		old.readAt = c.readAt
		return old, nil
	}
	if c.Member == nil {
		config, err := member.Config(secret.Data[key], h.AllowUnsafeKubeconfigs)
		if err == nil {
			c.Member, err = member.Connect(h.leading, config, h.Store.Group, func() { h.memberChanged(cluster.Name) })
		}
		if err != nil {
			problem := fmt.Sprintf("the kubeconfig in the Secret %s/%s is refused: %v", ref.Namespace, ref.Name, err)
			c.Member = member.Broken(strings.Join(append([]string{problem}, hint.Of(err)...), "; "))
		}
	}
	h.replace(cluster.Name, c)
	h.memberChanged(cluster.Name)
	return c, nil
}

func (h *hub) replace(name string, next *connection) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := h.connections[name]; old != nil {
		old.Close()
	}
	if h.connections[name] = next; next == nil {
		delete(h.connections, name)
	}
}
