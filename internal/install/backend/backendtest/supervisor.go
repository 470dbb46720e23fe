package backendtest

import (
	"context"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/gate"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Supervisor is a backend.Supervisor that really waits, and lets a test step in.
type Supervisor struct {
	backend.Defaults
	// OnWait, if set, is called whenever something has to be waited for.
	OnWait func(what string)
	// Conditions, if set, stands for the component's readyWhen.
	Conditions func() error
	// Spared names the objects that may not be deleted.
	Spared string

	deleter gate.Unplanned
	cluster *kube.Cluster
	watcher *health.Watcher
}

// NewSupervisor returns a Supervisor whose watches end with the test.
func NewSupervisor(t testing.TB, cluster *kube.Cluster) *Supervisor {
	s := &Supervisor{deleter: gate.Unplanned{Cluster: cluster}, cluster: cluster, watcher: health.NewWatcher(cluster)}
	t.Cleanup(s.watcher.Close)
	return s
}

// ApplyCRDs creates CRDs on a first install, as Helm does.
func (s *Supervisor) ApplyCRDs(ctx context.Context, crds []*unstructured.Unstructured, firstInstall bool) error {
	return crd.Apply(ctx, s.cluster, crds, api.CRDsSkip, firstInstall)
}

// AwaitReady waits by the built-in health rules.
func (s *Supervisor) AwaitReady(ctx context.Context, objects []*unstructured.Unstructured) error {
	return s.watcher.AwaitReady(ctx, objects, nil, s.OnWait)
}

// AwaitConditions returns what Conditions does.
func (s *Supervisor) AwaitConditions(context.Context) error {
	if s.Conditions == nil {
		return nil
	}
	return s.Conditions()
}

// AwaitHook waits for a hook to finish.
func (s *Supervisor) AwaitHook(ctx context.Context, hook *unstructured.Unstructured) error {
	return s.watcher.AwaitHook(ctx, hook, s.OnWait)
}

// AwaitGone waits for deleted objects to go.
func (s *Supervisor) AwaitGone(ctx context.Context, objects []*unstructured.Unstructured) error {
	return s.watcher.AwaitGone(ctx, objects, s.OnWait)
}

// Delete deletes all that the release holds but Spared.
func (s *Supervisor) Delete(ctx context.Context, from release.Ref, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	isSpared := func(obj *unstructured.Unstructured) bool { return obj.GetName() == s.Spared }
	return s.deleter.Delete(ctx, from, slices.DeleteFunc(slices.Clone(objects), isSpared))
}

// DeleteTransient goes by the gate's rules.
func (s *Supervisor) DeleteTransient(ctx context.Context, transient prune.Transient) (bool, error) {
	return s.deleter.DeleteTransient(ctx, transient)
}

// Fates is empty, since there is no plan.
func (*Supervisor) Fates() prune.List { return nil }
