// Package sandbox runs a chart's templates in another process, under limits.
//
// A chart and its values go in, and the rendered files come out, as Helm's engine makes them. Inside one
// process a template can be neither stopped nor bounded in memory, so the program starts itself again as a
// worker, and kills one that passes a limit. Workers are used again. They have no connection to a cluster,
// and ask their parent for what a template looks up.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// Limits bound one rendering.
type Limits struct {
	// Time is processor time, so that a busy machine fails no chart.
	Time time.Duration
	// Memory and Output are in bytes.
	Memory, Output int
	// Documents bounds the YAML documents of the output, and Lookups the calls of lookup.
	Documents, Lookups int
}

// DefaultLimits are stated in docs/limits.md.
var DefaultLimits = Limits{Time: 30 * time.Second, Memory: 512 << 20, Output: 32 << 20, Documents: 10_000, Lookups: 10_000}

// leastTimeout is what a chart gets even under a shorter timeout, which is then meant for its pods.
const leastTimeout = 3 * time.Second

// ErrLimit is in the chain of each error about a limit.
var ErrLimit = errors.New("its templates were stopped")

func overLimit(format string, args ...any) error {
	return hint.With(fmt.Errorf("%w: "+format, append([]any{ErrLimit}, args...)...), "look for a loop in the chart, or for a count in its values that is far too large")
}

// Lookup finds an object, or a list if name is "". It returns nil if there is none.
type Lookup func(apiVersion, kind, namespace, name string) (map[string]any, error)

// Job is one rendering.
type Job struct {
	Chart *chart.Chart
	// Top is what chartutil.ToRenderValues gives.
	Top chartutil.Values
	// Lookup is nil where there is no cluster.
	Lookup Lookup
	// Timeout, if set, bounds the time on the clock, apart from that of the lookups.
	Timeout time.Duration
	// Limits are the default ones if they are zero.
	Limits Limits
}

// Render returns the text of each template, by its path.
func Render(ctx context.Context, job Job) (map[string]string, error) {
	if job.Limits == (Limits{}) {
		job.Limits = DefaultLimits
	}
	if job.Timeout > 0 {
		job.Timeout = max(job.Timeout, leastTimeout)
	}
	order, err := newOrder(job)
	if err != nil {
		return nil, err
	}
	place := &seat{}
	defer place.leave()
	for _, lane := range []chan struct{}{quickLane, slowLane} {
		if err := place.take(ctx, lane); err != nil {
			return nil, err
		}
		var files map[string]string
		if files, err = renderIn(ctx, place, job, order); !errors.Is(err, errGaveWay) {
			return files, err
		}
	}
	return nil, errGaveWay
}

func renderIn(ctx context.Context, place *seat, job Job, order *order) (map[string]string, error) {
	w, err := workers.get()
	if err != nil {
		return nil, err
	}
	s := &session{worker: w, job: job, place: place}
	files, err := s.run(ctx, order)
	if s.reusable {
		workers.put(w)
	} else {
		w.kill()
	}
	return files, err
}
