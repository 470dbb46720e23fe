// Package helm writes and stores ordinary Helm releases, which the helm command can list, read and change.
//
// A backend.Request goes in. Package helmchart renders it, and out come the release's objects in the
// cluster and its revision in Helm's Secret format. A revision is stored as pending before any of its
// objects is written. It deletes nothing itself but its own records.
//
// The order of the writes is Helm's, but Helm's actions are not used: they cannot be cancelled, resume
// nothing after a crash, and ignore a failure to record what they did.
package helm

import (
	"context"
	"fmt"
	"maps"
	"slices"

	helmrelease "helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/helmchart"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

type helm struct {
	cluster *kube.Cluster
	group   string
	charts  *helmchart.Renderer
}

// New returns the Helm backend for the packages of one API group.
func New(cluster *kube.Cluster, group string) backend.Backend {
	return &helm{cluster: cluster, group: group, charts: helmchart.New(cluster)}
}

// Traits are those of the Helm backend, which writes a release's objects itself.
func (*helm) Traits() backend.Traits { return backend.Traits{Name: release.BackendHelm} }

func (h *helm) Render(ctx context.Context, input *content.Input, options content.Options) (*release.Rendered, error) {
	rendered, err := h.charts.Render(ctx, input, options)
	if err != nil || options.Repeats == 0 {
		return rendered, err
	}
	failed, err := h.Get(ctx, input.Ref, options.Repeats)
	if err != nil || failed == nil {
		return rendered, err
	}
	rendered.Repeats, rendered.Objects, rendered.Notes = options.Repeats, failed.Objects, failed.Notes
	return rendered, nil
}

// List reads the records of all releases, since an adopted one has older records without our label.
func (h *helm) List(ctx context.Context, namespace string) ([]release.Summary, error) {
	summaries, err := h.summaries(ctx, namespace)
	return slices.DeleteFunc(summaries, func(s release.Summary) bool { return s.Package == "" }), err
}

// summaries has the newest revision of every release.
func (h *helm) summaries(ctx context.Context, namespace string) ([]release.Summary, error) {
	histories, err := h.histories(ctx, namespace, labelOwner+"="+ownerHelm)
	if err != nil {
		return nil, err
	}
	var summaries []release.Summary
	for _, ref := range slices.SortedFunc(maps.Keys(histories), release.Ref.Compare) {
		summaries = append(summaries, h.summary(histories[ref], histories[ref].Newest()))
	}
	return summaries, nil
}

func (h *helm) summary(past *history, e *release.Revision) release.Summary {
	return release.Summary{
		Ref: past.ref, Package: release.PackageOf(past.labels(), h.group), Inherited: past.inherited(),
		Revision: e.Number, Status: e.Status, Digest: digestOf(e), History: past.Numbers(), LastGood: past.LastGood(),
	}
}

func (h *helm) Get(ctx context.Context, ref release.Ref, revision int) (*release.Release, error) {
	past, err := h.history(ctx, ref)
	if err != nil {
		return nil, err
	}
	e := past.Newest()
	if revision > 0 {
		e = past.Find(revision)
	}
	if e == nil {
		return nil, nil
	}
	rec, err := h.load(ctx, ref, e.Number)
	if err != nil {
		return nil, err
	}
	result := &release.Release{Summary: h.summary(past, e), Values: rec.Config, Notes: rec.Info.Notes}
	if rec.Chart != nil && rec.Chart.Metadata != nil {
		metadata := rec.Chart.Metadata
		result.ChartName, result.ChartVersion, result.KubeVersion = metadata.Name, metadata.Version, metadata.KubeVersion
		result.Defaults = rec.Chart.Values
		if result.CRDs, err = h.charts.CRDs(ctx, rec.Release); err != nil {
			return nil, err
		}
	}
	if result.Objects, err = h.charts.Objects(ctx, rec.Release, result.CRDs); err != nil {
		return nil, err
	}
	crds := slices.Concat(result.CRDs, result.Objects)
	if result.Hooks, err = h.charts.HookObjects(ctx, rec.Release, crds, helmchart.OperationEvents...); err != nil {
		return nil, err
	}
	if result.Tests, err = h.charts.HookObjects(ctx, rec.Release, crds, helmrelease.HookTest); err != nil {
		return nil, err
	}
	result.Tests = slices.DeleteFunc(result.Tests, func(test release.Hook) bool { return len(test.Events) > 1 })
	if result.KeptOnUninstall, err = h.charts.KeptOnUninstall(ctx, rec.Release, crds); err != nil {
		return nil, err
	}
	inEffect := past.InEffect()
	if e != past.Newest() || len(inEffect) == 0 {
		return result, nil
	}
	earlier := h.newAction(past, nil)
	err = earlier.loadEarlier(ctx, inEffect[:len(inEffect)-1])
	result.Earlier, result.Settled, result.EarlierHooks = earlier.previous, earlier.settled, earlier.previousHooks
	if e.Status == release.Deployed {
		result.Settled = result.Objects
	}
	result.EarlierHooks = append(result.EarlierHooks, release.ObjectsOf(result.Hooks)...)
	return result, err
}

// Disown goes from the oldest record to the newest, so that the release is still ours if it is interrupted.
func (h *helm) Disown(ctx context.Context, ref release.Ref) error {
	past, err := h.history(ctx, ref)
	if err != nil {
		return err
	}
	if newest := past.Newest(); newest != nil && newest.Status == release.Pending && digestOf(newest) != "" {
		// The helm command refuses a pending release, and nothing will resume this one.
		rec, err := h.loadHead(ctx, ref, newest.Number)
		if err == nil {
			err = h.setStatus(ctx, rec, helmrelease.StatusFailed, describedAsKilled)
		}
		if err != nil {
			return err
		}
	}
	for _, e := range past.History {
		if release.PackageOf(e.Labels, h.group) == "" {
			continue
		}
		_, err := h.cluster.Metadata.Resource(secrets).Namespace(ref.Namespace).Patch(ctx, recordName(ref, e.Number),
			types.MergePatchType, release.Unlabel(h.group, labelWritten), metav1.PatchOptions{FieldManager: kube.FieldManager})
		if err != nil {
			return fmt.Errorf("give up revision %d of release %s: %w", e.Number, ref, err)
		}
	}
	return nil
}

func (h *helm) Prune(ctx context.Context, ref release.Ref, keep []int) error {
	past, err := h.history(ctx, ref)
	if err != nil {
		return err
	}
	return h.deleteRecords(ctx, past, past.Prunable(backend.MaxHistory, keep))
}

// ownLabels returns the labels that carry over to another revision: all but Helm's and those that describe one record.
func ownLabels(labels map[string]string) map[string]string {
	own := maps.Clone(labels)
	maps.DeleteFunc(own, func(key, _ string) bool {
		return slices.Contains([]string{
			labelName, labelOwner, labelStatus, labelVersion, labelCreated, labelModified, labelWritten, labelParts, api.AnnotationHooksDone,
		}, key)
	})
	return own
}
