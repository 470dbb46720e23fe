// Package flux makes releases by writing Flux's sources and HelmReleases, and follows their status.
package flux

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/crd"
	"github.com/kubepkg/kubepkg/internal/install/helm"
	"github.com/kubepkg/kubepkg/internal/install/kube"
)

type flux struct {
	cluster *kube.Cluster
	group   string
	// helm renders charts for plans, and reads the releases that Flux makes. It never writes.
	helm backend.Backend
}

// New returns the Flux backend for the packages of one API group.
func New(cluster *kube.Cluster, group string) backend.Backend {
	return &flux{cluster: cluster, group: group, helm: helm.New(cluster, group)}
}

func (f *flux) List(ctx context.Context) ([]backend.Summary, error) {
	histories, err := f.histories(ctx, "", labelRelease)
	if err != nil {
		return nil, err
	}
	summaries := map[backend.Ref]backend.Summary{}
	for ref, past := range histories {
		summaries[ref] = f.summary(past, past.newest())
	}
	// kubepkg 1.3 kept no records, and put no group on its HelmReleases.
	unrecorded, err := f.cluster.Dynamic.Resource(helmReleaseKind.GroupVersion().WithResource("helmreleases")).
		List(ctx, metav1.ListOptions{LabelSelector: api.LabelPackage + ",!" + backend.LabelGroup})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list Flux's HelmReleases: %w", err)
	}
	for i := 0; err == nil && i < len(unrecorded.Items); i++ {
		if summary := f.summaryOfLive(&unrecorded.Items[i]); histories[summary.Ref] == nil {
			summaries[summary.Ref] = summary
		}
	}
	ours := slices.SortedFunc(maps.Values(summaries), func(a, b backend.Summary) int { return a.Compare(b.Ref) })
	return slices.DeleteFunc(ours, func(s backend.Summary) bool { return s.Package == "" }), nil
}

func (f *flux) summary(past history, e *entry) backend.Summary {
	summary := backend.Summary{
		Ref: e.ref, Package: backend.PackageOf(e.labels, f.group), Revision: e.revision, Status: e.status(), Digest: e.labels[backend.LabelDigest],
	}
	for _, each := range past {
		summary.History = append(summary.History, each.revision)
		switch each.status() {
		case backend.Deployed:
			summary.LastGood = each.revision
		case backend.Uninstalling, backend.Uninstalled:
			summary.LastGood = 0
		}
	}
	return summary
}

// summaryOfLive describes a HelmRelease that has no record.
func (f *flux) summaryOfLive(live *unstructured.Unstructured) backend.Summary {
	summary := backend.Summary{
		Ref: backend.Ref{Namespace: live.GetNamespace(), Name: live.GetName()}, Package: backend.PackageOf(live.GetLabels(), f.group), Status: backend.Failed,
	}
	if isReady(live) {
		summary.Status, summary.LastGood = backend.Deployed, 1
	}
	return summary
}

func isReady(helmRelease *unstructured.Unstructured) bool {
	ready, _ := kube.ConditionOf(helmRelease, "Ready")
	return ready.Status == "True"
}

// Get gives Flux's objects and, for the newest revision, those that Flux has installed from the chart.
func (f *flux) Get(ctx context.Context, ref backend.Ref, revision int) (*backend.Release, error) {
	past, err := f.history(ctx, ref)
	if err != nil {
		return nil, err
	}
	if revision > 0 && past.find(revision) == nil {
		return nil, nil
	}
	var installed *backend.Release
	if revision == 0 || revision == past.newest().revision {
		if installed, err = f.helm.Get(ctx, ref, 0); err != nil {
			return nil, err
		}
	}
	release := &backend.Release{}
	if installed != nil {
		*release = *installed
	}
	if len(past) == 0 {
		live, err := f.cluster.Get(ctx, named(helmReleaseKind, ref.Namespace, ref.Name))
		if err != nil || live == nil {
			return installed, err
		}
		release.Summary = f.summaryOfLive(live)
		if installed == nil {
			release.Values, _, _ = unstructured.NestedMap(live.Object, "spec", "values")
		}
		return release, nil
	}
	e := past.newest()
	if revision > 0 {
		e = past.find(revision)
	}
	rec, err := f.load(ctx, e)
	if err != nil {
		return nil, err
	}
	release.Summary, release.Objects = f.summary(past, e), slices.Concat(rec.Objects, release.Objects)
	if installed == nil {
		release.ChartName, release.ChartVersion, release.KubeVersion = rec.ChartName, rec.ChartVersion, rec.KubeVersion
	}
	release.Values, err = rec.values()
	return release, err
}

// Render gives Flux's objects and, if kubepkg has the chart, what Flux will make of it.
func (f *flux) Render(ctx context.Context, spec *backend.Spec, options backend.RenderOptions) (*backend.Rendered, error) {
	rec, warnings, err := f.compose(ctx, spec)
	if err != nil {
		return nil, err
	}
	rendered := &backend.Rendered{}
	if spec.Chart != nil {
		if rendered, err = f.helm.Render(ctx, spec, options); err != nil {
			return nil, err
		}
		for _, obj := range rendered.Objects {
			postRender(obj, spec.Ref)
		}
	}
	rendered.Objects, rendered.Warnings, rendered.Work = slices.Concat(rec.Objects, rendered.Objects), append(warnings, rendered.Warnings...), nil
	return rendered, nil
}

// postRender adds what Flux will, so that a diff does not show it as going away.
func postRender(obj *unstructured.Unstructured, ref backend.Ref) {
	// Metadata of the wrong shape is for the dry run to report.
	_ = unstructured.SetNestedField(obj.Object, ref.Name, "metadata", "labels", helmReleaseKind.Group+"/name")
	_ = unstructured.SetNestedField(obj.Object, ref.Namespace, "metadata", "labels", helmReleaseKind.Group+"/namespace")
	if crd.Is(obj) {
		_ = unstructured.SetNestedField(obj.Object, backend.PolicyKeep, "metadata", "annotations", backend.AnnotationResourcePolicy)
	}
}

func (f *flux) Prune(ctx context.Context, ref backend.Ref, keep []int) error {
	past, err := f.history(ctx, ref)
	if err != nil || len(past) == 0 {
		return err
	}
	isKept := func(e *entry) bool { return slices.Contains(keep, e.revision) }
	if past.newest().status() == backend.Uninstalled && !slices.ContainsFunc(past, isKept) {
		return f.forget(ctx, past)
	}
	lastGood := f.summary(past, past.newest()).LastGood
	old := past[:max(0, len(past)-backend.MaxHistory)]
	return f.forget(ctx, slices.DeleteFunc(old, func(e *entry) bool { return isKept(e) || e.revision == lastGood }))
}
