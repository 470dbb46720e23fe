package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/rollout"
)

// grace is how long an object must have been unwanted before it is deleted. The set that takes
// it over, or the label that selects its cluster again, may be one request behind.
const grace = 5 * time.Second

// answers are the annotations by which a person steers a set. Each counts once.
var answers = []string{api.AnnotationApproved, api.AnnotationSetRollback}

// unwanted says since when a set has been ready to delete each of its objects.
type unwanted map[types.UID]time.Time

// pass is one reconcile of a set.
type pass struct {
	*hub
	set      *api.PackageSet
	desired  *rollout.Desired
	clusters []api.Cluster
	input    rollout.Input
}

func (h *hub) reconcileSet(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{hub: h, set: &api.PackageSet{}}
	if err := h.client.Get(ctx, request.NamespacedName, p.set); apierrors.IsNotFound(err) {
		h.swapUnwanted(request.Name, nil)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	wake, err := p.run(ctx)
	if err != nil {
		// The event that made the set stale brings the next pass.
		return reconcile.Result{}, ignoreStale(err)
	}
	return reconcile.Result{RequeueAfter: wake}, nil
}

func desire(set *api.PackageSet) (*rollout.Desired, error) {
	if set.DeletionTimestamp != nil {
		return rollout.Nothing(set.Name), nil
	}
	return rollout.Desire(set)
}

func (p *pass) run(ctx context.Context) (wake time.Duration, err error) {
	deleting := p.set.DeletionTimestamp != nil
	if !deleting && controllerutil.AddFinalizer(p.set, api.FinalizerPackageSet) {
		return 0, p.patchMetadata(ctx)
	}
	if deleting {
		// Deleting the CRD deletes every set, and asks for no removal: the members keep what they have.
		if going, err := p.Store.KindIsGoing(ctx, store.PackageSets); err != nil {
			return 0, err
		} else if going {
			controllerutil.RemoveFinalizer(p.set, api.FinalizerPackageSet)
			return 0, p.patchMetadata(ctx)
		}
	}
	if p.desired, err = desire(p.set); err != nil {
		return 0, p.refuse(ctx, err)
	}
	if err := p.observe(ctx); err != nil {
		return 0, err
	}
	decision := rollout.Decide(p.input)
	if decision.Job != nil {
		if p.input.Jobs, err = p.runJob(ctx, decision.Job); err != nil {
			return 0, err
		}
		decision = rollout.Decide(p.input)
		decision.Wake = sooner(decision.Wake, jobInterval)
	}
	if err := p.store(ctx, decision.Status); err != nil {
		return 0, err
	}
	if slices.ContainsFunc(answers, func(key string) bool { return metav1.HasAnnotation(p.set.ObjectMeta, key) }) {
		// It has been used, or was for another question. Either way it must not answer a later one.
		maps.DeleteFunc(p.set.Annotations, func(key, _ string) bool { return slices.Contains(answers, key) })
		return 0, p.patchMetadata(ctx)
	}
	if deleting && len(decision.Status.Clusters) == 0 && !p.anyWriting() && controllerutil.RemoveFinalizer(p.set, api.FinalizerPackageSet) {
		return 0, p.patchMetadata(ctx)
	}
	wake, err = p.act(ctx, decision)
	return sooner(wake, decision.Wake), err
}

func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// patchMetadata stores the finalizers and drops the answers that were removed. Unlike an update it leaves the spec as its author wrote it.
func (p *pass) patchMetadata(ctx context.Context) error {
	removed := map[string]*string{}
	for _, key := range answers {
		if !metav1.HasAnnotation(p.set.ObjectMeta, key) {
			removed[key] = nil
		}
	}
	metadata := map[string]any{"resourceVersion": p.set.ResourceVersion, "finalizers": p.set.Finalizers, "annotations": removed}
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return err
	}
	return p.client.Patch(ctx, p.set, client.RawPatch(types.MergePatchType, patch))
}

// refuse reports a spec that makes no sense. What the set has written stays as it is.
func (p *pass) refuse(ctx context.Context, cause error) error {
	status := p.set.Status.DeepCopy()
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: api.ConditionReady, Status: metav1.ConditionFalse, Reason: api.ReasonInvalidConfiguration,
		Message: strings.ReplaceAll(cause.Error(), "\n", "; "), ObservedGeneration: p.set.Generation,
	})
	return p.store(ctx, *status)
}

func (p *pass) store(ctx context.Context, status api.PackageSetStatus) error {
	before := p.set.Status
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	p.set.Status = status
	if err := p.client.Status().Update(ctx, p.set); err != nil {
		return err
	}
	for _, news := range rollout.News(&before, &status) {
		eventType := corev1.EventTypeNormal
		if news.Bad {
			eventType = corev1.EventTypeWarning
		}
		p.Record(p.set, eventType, news.Reason, "Rollout", news.Message)
	}
	return nil
}

func (p *pass) observe(ctx context.Context) error {
	var list api.ClusterList
	if err := p.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	p.clusters = slices.SortedFunc(slices.Values(list.Items), func(a, b api.Cluster) int { return strings.Compare(a.Name, b.Name) })
	observed := p.desired.Survey(p.set, p.clusters, p.view)
	for i, o := range observed {
		if m := p.member(&p.clusters[i]); m != nil && !o.InSync {
			observed[i].Message = cmp.Or(m.Refusal(p.set.Name), o.Message)
		}
	}
	p.input = rollout.Input{Set: p.set, Change: cmp.Or(p.desired.Change, p.set.Status.Change), Course: p.desired.Course, Clusters: observed, Now: time.Now()}
	return nil
}

func (p *pass) anyWriting() bool {
	return slices.ContainsFunc(p.clusters, func(cluster api.Cluster) bool {
		m := p.member(&cluster)
		return m != nil && m.Writing(p.set.Name)
	})
}

// act hands the members their writes. An object that another set wants is given to it at once,
// as that changes nothing that runs.
func (p *pass) act(ctx context.Context, decision rollout.Decision) (wake time.Duration, err error) {
	var heirs []*rollout.Desired
	if slices.ContainsFunc(p.input.Clusters, func(o rollout.Observation) bool { return len(o.Extras) > 0 }) {
		if heirs, err = p.otherSets(ctx); err != nil {
			return 0, err
		}
	}
	since := unwanted{}
	before := p.swapUnwanted(p.set.Name, since)
	for i, o := range p.input.Clusters {
		cluster, converge := &p.clusters[i], decision.Converge[o.Name]
		var puts, deletes []client.Object
		if converge {
			puts = o.Puts
		}
		for _, extra := range o.Extras {
			if heir := slices.IndexFunc(heirs, func(d *rollout.Desired) bool { return d.Wants(cluster, extra) }); heir >= 0 {
				puts = append(puts, bequeath(extra, heirs[heir].Set))
			} else if converge {
				since[extra.GetUID()] = cmp.Or(before[extra.GetUID()], p.input.Now)
				if left := since[extra.GetUID()].Add(grace).Sub(p.input.Now); left > 0 {
					wake = sooner(wake, left)
				} else {
					deletes = append(deletes, extra)
				}
			}
		}
		if m := p.member(cluster); m != nil {
			m.Write(p.set.Name, puts, deletes)
		}
	}
	return wake, nil
}

func bequeath(obj client.Object, set string) client.Object {
	obj = obj.DeepCopyObject().(client.Object)
	obj.GetLabels()[api.LabelPackageSet] = set
	delete(obj.GetAnnotations(), api.AnnotationPackageSetChange)
	return obj
}

func (p *pass) otherSets(ctx context.Context) ([]*rollout.Desired, error) {
	var list api.PackageSetList
	if err := p.client.List(ctx, &list); err != nil {
		return nil, err
	}
	var others []*rollout.Desired
	for i := range list.Items {
		if d, err := desire(&list.Items[i]); err == nil && d.Set != p.set.Name {
			others = append(others, d)
		}
	}
	slices.SortFunc(others, func(a, b *rollout.Desired) int { return strings.Compare(a.Set, b.Set) })
	return others, nil
}

func (h *hub) swapUnwanted(set string, next unwanted) unwanted {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.unwanted[set]
	if h.unwanted[set] = next; next == nil {
		delete(h.unwanted, set)
	}
	return before
}
