// Package flux makes releases by writing Flux's sources and HelmReleases, and follows their status.
//
// A backend.Request goes in, and out come a HelmRelease, its source and perhaps a Secret of values. Flux
// writes the chart's own objects. Each revision is stored in a Secret before it is applied, so a rollback
// needs no registry. Values from Secrets never go into a HelmRelease.
package flux

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/backend/flux/compose"
	"github.com/kubepkg/kubepkg/internal/install/backend/helm"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/helmchart"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

type flux struct {
	cluster *kube.Cluster
	group   string
	// charts shows a plan what helm-controller will make of a chart.
	charts content.Renderer
	// installed has the Helm releases that helm-controller stores.
	installed backend.Backend
}

// New returns the Flux backend for the packages of one API group.
func New(cluster *kube.Cluster, group string) backend.Backend {
	return &flux{cluster: cluster, group: group, charts: helmchart.New(cluster), installed: helm.New(cluster, group)}
}

// Traits are those of the Flux backend, which leaves a release's objects to helm-controller.
func (*flux) Traits() backend.Traits {
	return backend.Traits{Name: release.BackendFlux, Delegates: true, FetchesSources: true, StoresComponent: true}
}

func (f *flux) List(ctx context.Context, namespace string) ([]release.Summary, error) {
	histories, err := f.histories(ctx, namespace, labelRelease)
	if err != nil {
		return nil, err
	}
	summaries := map[release.Ref]release.Summary{}
	for ref, past := range histories {
		summaries[ref] = f.summary(ref, past, past.Newest())
	}
	// kubepkg 1.3 kept no records, and put no group on its HelmReleases.
	unrecorded, err := f.cluster.Dynamic.Resource(compose.HelmReleaseKind.GroupVersion().WithResource("helmreleases")).Namespace(namespace).
		List(ctx, metav1.ListOptions{LabelSelector: api.LabelPackage + ",!" + release.LabelGroup})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list Flux's HelmReleases: %w", err)
	}
	for i := 0; err == nil && i < len(unrecorded.Items); i++ {
		if summary := f.summaryOfLive(&unrecorded.Items[i]); histories[summary.Ref] == nil {
			summaries[summary.Ref] = summary
		}
	}
	ours := slices.SortedFunc(maps.Values(summaries), func(a, b release.Summary) int { return a.Compare(b.Ref) })
	return slices.DeleteFunc(ours, func(s release.Summary) bool { return s.Package == "" }), nil
}

func (f *flux) summary(ref release.Ref, past release.History, e *release.Revision) release.Summary {
	return release.Summary{
		Ref: ref, Package: release.PackageOf(e.Labels, f.group),
		Revision: e.Number, Status: e.Status, Digest: e.Labels[release.LabelDigest], History: past.Numbers(), LastGood: past.LastGood(),
	}
}

// summaryOfLive describes a HelmRelease that has no record.
func (f *flux) summaryOfLive(live *unstructured.Unstructured) release.Summary {
	summary := release.Summary{
		Ref: release.Ref{Namespace: live.GetNamespace(), Name: live.GetName()}, Package: release.PackageOf(live.GetLabels(), f.group), Status: release.Failed,
	}
	if isReady(live) {
		summary.Status, summary.LastGood = release.Deployed, 1
	}
	return summary
}

func isReady(helmRelease *unstructured.Unstructured) bool {
	ready, _ := kube.ConditionOf(helmRelease, "Ready")
	return ready.Status == "True"
}

// Get gives Flux's objects, and those that Flux has installed from the chart if Helm's history still has them.
func (f *flux) Get(ctx context.Context, ref release.Ref, revision int) (*release.Release, error) {
	past, err := f.history(ctx, ref)
	if err != nil {
		return nil, err
	}
	if revision > 0 && past.Find(revision) == nil {
		return nil, nil
	}
	e := cmp.Or(past.Find(revision), past.Newest())
	installed, err := f.installedBy(ctx, ref, past, e)
	if err != nil {
		return nil, err
	}
	found := &release.Release{}
	if installed != nil {
		*found = *installed
	}
	if len(past) == 0 {
		live, err := f.cluster.Get(ctx, helmReleaseOf(ref))
		if err != nil || live == nil {
			return installed, err
		}
		found.Summary, found.Earlier = f.summaryOfLive(live), append(found.Earlier, live)
		if installed == nil {
			found.Values, _, _ = unstructured.NestedMap(live.Object, "spec", "values")
		}
		return found, nil
	}
	rec, err := f.load(ctx, ref, e)
	if err != nil {
		return nil, err
	}
	found.Summary, found.Objects = f.summary(ref, past, e), slices.Concat(rec.Objects, found.Objects)
	if installed == nil {
		found.ChartName, found.ChartVersion, found.KubeVersion = rec.ChartName, rec.ChartVersion, rec.KubeVersion
	}
	if inEffect := past.InEffect(); e == past.Newest() && len(inEffect) > 1 {
		earlier, err := f.objectsOf(ctx, ref, inEffect[:len(inEffect)-1])
		if err != nil {
			return nil, err
		}
		found.Earlier = append(found.Earlier, earlier...)
	}
	found.Partial = installed == nil
	found.Values, err = rec.values()
	return found, err
}

// installedBy reads the Helm release that Flux made of a revision. It returns nil if that is not on record.
func (f *flux) installedBy(ctx context.Context, ref release.Ref, past release.History, e *release.Revision) (*release.Release, error) {
	if e == past.Newest() && (e == nil || e.Status != release.Uninstalled) {
		return f.installed.Get(ctx, ref, 0)
	}
	// Helm counts from 1 again after an uninstall.
	number, err := strconv.Atoi(e.Labels[labelHelmRevision])
	if err != nil || e.Status == release.Uninstalled || !slices.Contains(past.SinceUninstall(), e) {
		return nil, nil
	}
	return f.installed.Get(ctx, ref, number)
}

// Render gives Flux's objects and, if kubepkg has the chart, what Flux will make of it.
func (f *flux) Render(ctx context.Context, input *content.Input, options content.Options) (_ *release.Rendered, err error) {
	where, err := f.locate(ctx, input)
	if err != nil {
		return nil, err
	}
	rendered := &release.Rendered{Partial: true}
	if input.Chart != nil {
		if rendered, err = f.charts.Render(ctx, asFluxRenders(input, where), options); err != nil {
			return nil, err
		}
		for _, obj := range rendered.Objects {
			postRender(obj, input.Ref)
		}
	}
	rec, warnings, err := f.recordFor(ctx, input, where, rendered)
	if err != nil {
		return nil, err
	}
	rendered.Objects, rendered.Warnings, rendered.Work = slices.Concat(rec.Objects, rendered.Objects), append(warnings, rendered.Warnings...), nil
	return rendered, nil
}

// postRender adds the labels and annotations that helm-controller will, so that a diff does not show them as removed.
func postRender(obj *unstructured.Unstructured, ref release.Ref) {
	// Malformed metadata is ignored here, since the dry run reports it.
	_ = unstructured.SetNestedField(obj.Object, ref.Name, "metadata", "labels", compose.HelmReleaseKind.Group+"/name")
	_ = unstructured.SetNestedField(obj.Object, ref.Namespace, "metadata", "labels", compose.HelmReleaseKind.Group+"/namespace")
	if object.IsCRD(obj) {
		_ = unstructured.SetNestedField(obj.Object, release.PolicyKeep, "metadata", "annotations", release.AnnotationResourcePolicy)
	}
}

// Test runs the tests of the Helm release that Flux has made.
func (f *flux) Test(ctx context.Context, ref release.Ref, supervisor backend.HookSupervisor) error {
	return f.installed.Test(ctx, ref, supervisor)
}

// Disown leaves the HelmRelease and its sources to Flux. The records go last, since they name those.
func (f *flux) Disown(ctx context.Context, ref release.Ref) error {
	past, err := f.history(ctx, ref)
	if err != nil {
		return err
	}
	objects, err := f.objectsOf(ctx, ref, past.InEffect())
	if err != nil {
		return err
	}
	for _, obj := range object.ByKey(append(objects, helmReleaseOf(ref))) {
		if err := f.cluster.Patch(ctx, obj, release.Unlabel(f.group)); err != nil {
			return err
		}
	}
	return f.deleteRecords(ctx, ref, past)
}

func helmReleaseOf(ref release.Ref) *unstructured.Unstructured {
	return object.Named(compose.HelmReleaseKind, ref.Namespace, ref.Name)
}

func (f *flux) Prune(ctx context.Context, ref release.Ref, keep []int) error {
	past, err := f.history(ctx, ref)
	if err != nil {
		return err
	}
	return f.deleteRecords(ctx, ref, past.Prunable(backend.MaxHistory, keep))
}
