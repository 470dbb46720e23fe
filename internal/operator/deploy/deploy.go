package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/backend/helm"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/diagnosis"
	"github.com/kubepkg/kubepkg/internal/install/gate"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
	"github.com/kubepkg/kubepkg/internal/version"
)

// Deployer acts on the operator of one API group.
type Deployer struct {
	Store *store.Store
	// OnWait hears what is being waited for.
	OnWait func(string)
}

// Ref is the operator's release.
func (d *Deployer) Ref() release.Ref {
	const longestPrefix = 26
	ref := release.Ref{Namespace: store.Namespace, Name: ChartName}
	if group := d.Store.Group; group != api.DefaultGroup {
		first, _, _ := strings.Cut(group, ".")
		ref.Name += "-" + first[:min(len(first), longestPrefix)] + "-" + api.Digest([]byte(group))[len("sha256:"):][:6]
	}
	return ref
}

func (d *Deployer) backend() backend.Backend { return helm.New(d.Store.Cluster, d.Store.Group) }

// Current returns the operator's release, or nil. It refuses one of that name that is something else.
func (d *Deployer) Current(ctx context.Context) (*release.Release, error) {
	found, err := d.backend().Get(ctx, d.Ref(), 0)
	switch {
	case err != nil || found == nil || found.Status == release.Uninstalled:
		return nil, err
	case found.Package != "":
		return nil, hint.With(fmt.Errorf("the release %s belongs to the package %s", d.Ref(), found.Package), "change it as that package")
	case found.ChartName != ChartName:
		return nil, hint.With(fmt.Errorf("the release %s is of the chart %s, not of this operator", d.Ref(), found.ChartName), "remove it with `helm uninstall` first")
	}
	return found, nil
}

// Install installs or upgrades the operator and waits until it is ready. It reports whether anything changed.
func (d *Deployer) Install(ctx context.Context, supplied map[string]any) (changed bool, err error) {
	spec, err := d.spec(supplied)
	if err != nil {
		return false, err
	}
	current, err := d.Current(ctx)
	if err != nil {
		return false, err
	}
	if err := lease.RefuseLegacyOperator(ctx, d.Store.Cluster, d.Store.Group); err != nil {
		return false, err
	}
	if err := d.Store.EnsureCRDs(ctx); err != nil {
		return false, err
	}
	s := d.supervisor()
	defer s.watcher.Close()
	if current != nil && current.Status == release.Deployed && current.Digest == spec.Digest {
		if findings, err := health.Check(ctx, d.Store.Cluster, current.Objects, nil); err != nil || len(findings) == 0 {
			return false, err
		}
		spec.Digest = ""
	}
	err = store.InNamespace(ctx, d.Store.Cluster, func() error {
		_, err := d.backend().Apply(ctx, spec, s)
		return err
	})
	if err != nil {
		return true, d.diagnosed(ctx, err)
	}
	return true, d.backend().Prune(ctx, spec.Ref, nil)
}

// diagnosed adds the log and the events of an operator that does not start.
func (d *Deployer) diagnosed(ctx context.Context, failure error) error {
	text := diagnosis.Write(ctx, d.Store.Cluster, diagnosis.Input{
		Evidence: health.EvidenceOf(failure),
		Release:  func(ctx context.Context) (*release.Release, error) { return d.backend().Get(ctx, d.Ref(), 0) },
	})
	if text == "" {
		return failure
	}
	return fmt.Errorf("%w\n%s", failure, text)
}

func (d *Deployer) spec(supplied map[string]any) (*backend.Request, error) {
	files, err := chartFiles(version.String())
	if err != nil {
		return nil, err
	}
	archive, err := artifact.Pack(files, ChartName)
	if err != nil {
		return nil, err
	}
	spec := &backend.Request{}
	spec.Ref, spec.Values = d.Ref(), values.Merge(supplied, map[string]any{"apiGroup": d.Store.Group})
	spec.Component = api.Component{Name: ChartName, Install: &api.Install{Namespace: spec.Namespace}}
	if spec.Chart, err = chart.FromArchive(archive.Data); err != nil {
		return nil, err
	}
	digest, err := api.DigestJSON([]any{spec.Chart.Digest, spec.Values})
	if err != nil {
		return nil, err
	}
	spec.Digest = digest[len("sha256:"):][:32]
	return spec, nil
}

// Uninstall removes the operator and waits until the CLI can take its place. Packages and their
// releases, Repositories and kubepkg's CRDs stay. It reports whether there was anything to remove.
func (d *Deployer) Uninstall(ctx context.Context) (found bool, err error) {
	if current, err := d.Current(ctx); err != nil || current == nil {
		return false, err
	}
	s := d.supervisor()
	defer s.watcher.Close()
	if err := d.backend().Uninstall(ctx, d.Ref(), false, s); err != nil {
		return true, err
	}
	d.OnWait("waiting for the operator to release its Lease")
	err = lease.AwaitHolder(ctx, d.Store.Cluster, lease.ApplyName(d.Store.Group), func(holder *lease.Holder) bool {
		return holder == nil || holder.Kind != lease.Operator
	})
	if err != nil {
		return true, err
	}
	return true, d.forgetHealth(ctx)
}

// forgetHealth removes the Healthy conditions, which nothing keeps true any more.
func (d *Deployer) forgetHealth(ctx context.Context) error {
	var packages api.PackageList
	if err := d.Store.List(ctx, &packages); err != nil {
		return err
	}
	return kube.Each(packages.Items, func(_ int, pkg api.Package) error {
		_, err := store.UpdateStatus(ctx, d.Store, &pkg, func(pkg *api.Package) { meta.RemoveStatusCondition(&pkg.Status.Conditions, api.ConditionHealthy) })
		return client.IgnoreNotFound(err)
	})
}

// supervisor serves a chart that has neither CRDs nor conditions to wait for.
type supervisor struct {
	watcher *health.Watcher
	*Deployer
	gate.Unplanned
	backend.Defaults
}

func (*supervisor) ApplyCRDs(context.Context, []*unstructured.Unstructured, bool) error { return nil }
func (*supervisor) AwaitConditions(context.Context) error                               { return nil }

func (s *supervisor) AwaitReady(ctx context.Context, objects []*unstructured.Unstructured) error {
	// A repository that is down is no fault of the operator's.
	objects = slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool { return obj.GetKind() == "Repository" })
	return s.watcher.AwaitReady(ctx, objects, nil, s.OnWait)
}

func (s *supervisor) AwaitHook(ctx context.Context, hook *unstructured.Unstructured) error {
	return s.watcher.AwaitHook(ctx, hook, s.OnWait)
}

func (s *supervisor) AwaitGone(ctx context.Context, objects []*unstructured.Unstructured) error {
	return s.watcher.AwaitGone(ctx, objects, s.OnWait)
}

func (d *Deployer) supervisor() *supervisor {
	return &supervisor{health.NewWatcher(d.Store.Cluster), d, gate.Unplanned{Cluster: d.Store.Cluster}, backend.Defaults{}}
}
