package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// mirror is one import into a registry.
type mirror struct {
	*Bundle
	contents *contents
	client   *artifact.Client
	prefix   string
	meter    Meter

	repositories sync.Map // of *remote.Repository, by original name
	// holders has, by digest, the original repositories whose mirrors have the blob.
	holders   sync.Map // of []artifact.Reference
	hasCharts sync.Map // of api.Chart

	uploadedBytes, uploaded, skipped atomic.Int64
}

// at is the mirror of an original repository. It is kept, since it learns what the registry can do.
func (m *mirror) at(original artifact.Reference) *remote.Repository {
	known, _ := m.repositories.LoadOrStore(original.Name(), m.client.PushTarget(original.InMirror(m.prefix)))
	return known.(*remote.Repository)
}

func (m *mirror) failed(original artifact.Reference, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the mirror %s: %w", original.InMirror(m.prefix), err)
}

// survey finds what the mirror has, and fails before any upload if it lacks what the bundle leaves out.
func (m *mirror) survey(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentImages)
	for _, chart := range m.contents.charts {
		group.Go(func() error { return m.surveyChart(ctx, chart) })
	}
	for _, blob := range m.contents.blobs() {
		group.Go(func() error { return m.surveyBlob(ctx, blob) })
	}
	return group.Wait()
}

func (m *mirror) surveyChart(ctx context.Context, chart api.Chart) error {
	ref := artifact.ChartRef(chart)
	switch there, err := m.client.PublishedChart(ctx, ref.InMirror(m.prefix)); {
	case errors.Is(err, fs.ErrNotExist) && m.leftOut(chart):
		return m.missing(ref.String())
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("the mirror %w", err)
	case there != chart.Digest:
		return hint.With(fmt.Errorf("the mirror has %s with the digest %s, but the index pins %s", ref, there, chart.Digest), "delete that tag in the mirror, and find out who pushed it")
	}
	m.hasCharts.Store(chart, true)
	return nil
}

func (m *mirror) surveyBlob(ctx context.Context, blob *blob) error {
	places, absent := slices.Clone(blob.users), !m.has(blobPath(blob.digest))
	if absent {
		// Verification lets a blob be absent only if --since has left it out.
		if earlier, err := artifact.ParseOCI("oci://" + m.since.Blobs[blob.digest]); err == nil && !slices.Contains(places, earlier) {
			places = append(places, earlier)
		}
	}
	var holders []artifact.Reference
	for _, place := range places {
		has, err := m.at(place).Blobs().Exists(ctx, blob.descriptor())
		if err != nil {
			return m.failed(place, err)
		} else if has {
			holders = append(holders, place)
		}
	}
	if absent && len(holders) == 0 {
		return m.missing(fmt.Sprintf("the blob %s of %s", blob.digest, blob.users[0]))
	}
	m.holders.Store(blob.digest, holders)
	return nil
}

func (m *mirror) missing(what string) error {
	return hint.With(fmt.Errorf("%s is neither in this bundle nor in the mirror", what),
		"this bundle was made with --since: import the one of %s into the same mirror first", m.since.Created.UTC().Format("2006-01-02 15:04"))
}
