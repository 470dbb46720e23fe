package helm

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// All lists the releases of every tool, but for those that are uninstalled. The namespace "" means all.
func All(ctx context.Context, cluster *kube.Cluster, group, namespace string) ([]release.Summary, error) {
	summaries, err := (&helm{cluster: cluster, group: group}).summaries(ctx, namespace)
	return slices.DeleteFunc(summaries, func(s release.Summary) bool { return s.Status == release.Uninstalled }), err
}

// ChartOf reads the chart of one revision of a release.
func ChartOf(ctx context.Context, cluster *kube.Cluster, of release.Summary) (*chart.Recorded, error) {
	rec, err := (&helm{cluster: cluster}).load(ctx, of.Ref, of.Revision)
	if err != nil {
		return nil, err
	}
	if rec.Chart == nil || rec.Chart.Metadata == nil {
		return nil, fmt.Errorf("the record of the release %s has no chart", of.Ref)
	}
	return chart.FromRecord(rec.Chart, rec.Manifest), nil
}
