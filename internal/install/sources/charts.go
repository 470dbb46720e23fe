package sources

import (
	"context"
	"errors"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// AddLocal makes an archive known that may not be stored in the cluster yet.
func (s *Set) AddLocal(tgz []byte) { s.local.Store(api.Digest(tgz), tgz) }

// localContent finds the archive of one source.
type localContent struct {
	set    *Set
	source *api.PackageSource
}

func (l *localContent) StoredChart(ctx context.Context, digest string) (tgz []byte, err error) {
	if added, known := l.set.local.Load(digest); known {
		return added.([]byte), nil
	}
	if err = store.ErrChartNotStored; l.set.options.Store != nil {
		tgz, err = l.set.options.Store.StoredChart(ctx, digest)
	}
	if errors.Is(err, store.ErrChartNotStored) {
		err = hint.With(err, "on a machine that has the chart, run `kubepkg install %s --name %s --rerender`", hint.Word(l.source.ChartLocation()), l.source.Name)
	}
	return tgz, err
}

// NewerChart asks the repositories of a source's charts, and returns the first chart that has a newer release, at that
// version. It returns nil if there is none.
func (s *Set) NewerChart(ctx context.Context, source *api.PackageSource, variant string) (*api.Chart, error) {
	runs := source.Spec.Variant(variant)
	if runs == nil {
		return nil, nil
	}
	client, err := s.Fetcher(ctx, source)
	if err != nil {
		return nil, err
	}
	for _, component := range runs.Components {
		chart := component.Chart
		if chart == nil || chart.IsStored() || component.Install == nil {
			continue
		}
		versions, err := client.ChartVersions(ctx, chart.Repository, chart.Name)
		if err != nil {
			return nil, err
		}
		for _, version := range versions {
			if resolve.Admits("*", version) && resolve.Compare(resolve.Candidate{Version: version}, resolve.Candidate{Version: chart.Version}) > 0 {
				return &api.Chart{Repository: chart.Repository, Name: chart.Name, Version: version}, nil
			}
		}
	}
	return nil, nil
}
