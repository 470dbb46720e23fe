package prepull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/pullsecret"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

const (
	// podsAtOnce spares the registry in a large cluster.
	podsAtOnce  = 32
	cleanUpTime = 30 * time.Second
)

// Input is one package's upgrade.
type Input struct {
	Package       string
	Next, Current []*unstructured.Unstructured
	// PullSecret is the cluster's setting.
	PullSecret string
	Timeout    time.Duration
	Show       func(phase status.Phase, detail string)
}

type run struct {
	Input
	store *store.Store

	mu          sync.Mutex
	done, total int
	trouble     string
}

// Run returns once every node has the images that are new in an upgrade.
func Run(ctx context.Context, on *store.Store, in Input) error {
	r := &run{Input: in, store: on}
	workloads := workloadsOf(in.Next, workloadsOf(in.Current, nil))
	if len(workloads) == 0 {
		return nil
	}
	nodes, err := on.Cluster.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the nodes to pull onto: %w", err)
	}
	namespaces, err := r.prepare(ctx, workloads)
	if err != nil {
		return err
	}
	pods := podsFor(in.Package, workloads, nodes.Items)
	r.total = len(pods)
	if err = errors.Join(r.pullAll(ctx, pods), r.cleanUp(ctx, namespaces)); err != nil {
		in.Show(status.PhaseFailed, "its images cannot be pulled")
		return err
	}
	in.Show(status.PhaseSucceeded, "its images are pulled")
	return nil
}

// prepare gives each workload a namespace and an account that exist before the upgrade, and returns those namespaces.
func (r *run) prepare(ctx context.Context, workloads []workload) (namespaces []string, err error) {
	core := r.store.Cluster.Typed.CoreV1()
	for i := range workloads {
		w := &workloads[i]
		if _, err := core.Namespaces().Get(ctx, w.namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			w.namespace = store.Namespace
		}
		if account := w.spec.ServiceAccountName; account != "" {
			if _, err := core.ServiceAccounts(w.namespace).Get(ctx, account, metav1.GetOptions{}); apierrors.IsNotFound(err) {
				w.spec.ServiceAccountName = ""
			}
		}
		if !slices.Contains(namespaces, w.namespace) {
			namespaces = append(namespaces, w.namespace)
		}
	}
	return namespaces, kube.Each(namespaces, func(_ int, namespace string) error { return pullsecret.Copy(ctx, r.store, r.PullSecret, namespace) })
}

func (r *run) pullAll(ctx context.Context, pods []*corev1.Pod) error {
	limited, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	group, pulling := errgroup.WithContext(limited)
	group.SetLimit(podsAtOnce)
	r.report(0, "")
	for _, pod := range pods {
		group.Go(func() error { return r.pull(pulling, pod) })
	}
	err := group.Wait()
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return fmt.Errorf("its images were not pulled within %s: %s", r.Timeout, cmp.Or(r.trouble, fmt.Sprintf("%d of %d pulling pods are done", r.done, r.total)))
	}
	return err
}

func (r *run) pull(ctx context.Context, pod *corev1.Pod) error {
	if err := r.create(ctx, pod); err != nil {
		return fmt.Errorf("make a pod that pulls its images: %w", err)
	}
	result, trouble, name := pulling, "", &unstructured.Unstructured{}
	name.SetName(pod.Name)
	pods := r.store.Cluster.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(pod.Namespace)
	err := kube.FollowObject(ctx, pods, name, func(obj *unstructured.Unstructured) bool {
		live := &corev1.Pod{}
		if obj == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, live) != nil {
			result, trouble = turnedAway, "its pod was deleted"
		} else if result, trouble = judge(live); result == pulling {
			r.report(0, trouble)
		}
		return result != pulling
	})
	switch {
	case err != nil:
		return err
	case result == failed:
		return errors.New(trouble)
	case result == turnedAway:
		r.Show(status.PhaseWarning, fmt.Sprintf("the node %s gets no images beforehand: %s", pod.Spec.NodeName, trouble))
	}
	r.report(1, "")
	return nil
}

// create goes without limits if those are refused. A quota needs them, and a LimitRange may want larger ones, which it then fills in.
func (r *run) create(ctx context.Context, pod *corev1.Pod) error {
	pods, options := r.store.Cluster.Typed.CoreV1().Pods(pod.Namespace), metav1.CreateOptions{FieldManager: kube.FieldManager}
	_, err := pods.Create(ctx, pod, options)
	if apierrors.IsForbidden(err) {
		for i := range pod.Spec.Containers {
			pod.Spec.Containers[i].Resources = corev1.ResourceRequirements{}
		}
		if _, again := pods.Create(ctx, pod, options); again == nil {
			return nil
		}
	}
	if apierrors.IsAlreadyExists(err) {
		return nil // The reply to an earlier try was lost.
	}
	return err
}

func (r *run) report(done int, trouble string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done += done
	r.trouble = cmp.Or(trouble, r.trouble)
	detail := fmt.Sprintf("pulling its images: %d of %d pulling pods are done", r.done, r.total)
	if trouble != "" {
		detail += "; " + trouble
	}
	r.Show(status.PhaseWorking, detail)
}

// cleanUp also deletes the pods that a killed run has left.
func (r *run) cleanUp(ctx context.Context, namespaces []string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	return kube.Each(namespaces, func(_ int, namespace string) error {
		pods := r.store.Cluster.Typed.CoreV1().Pods(namespace)
		list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: api.LabelPrePull + "=" + r.Package})
		if err != nil {
			return fmt.Errorf("list the pods that have pulled its images: %w", err)
		}
		return kube.Each(list.Items, func(_ int, pod corev1.Pod) error {
			err := pods.Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("delete the pod %s/%s: %w", namespace, pod.Name, err)
			}
			return nil
		})
	})
}
