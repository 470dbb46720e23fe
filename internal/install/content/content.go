// Package content turns a component's source and values into Kubernetes objects.
//
// A release's Spec and its verified chart go in, and the objects, hooks and CRDs of the release
// come out. Rendering may read the cluster, and never writes to it.
package content

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Renderer works out what a release would consist of. It writes nothing.
type Renderer interface {
	Render(ctx context.Context, input *Input, options Options) (*release.Rendered, error)
}

// Input is a release's Spec with the content that was fetched for it.
type Input struct {
	release.Spec
	// Chart is verified. It is nil only for a tree that Flux fetches.
	Chart *chart.Chart
	// Fetcher is what fetched Chart, for a backend that has another program fetch it again.
	Fetcher *artifact.Client
}

// Options say how the cluster will differ from today's when the release is applied.
type Options struct {
	// Current is the release that would be upgraded, or nil for a first install.
	Current *release.Summary
	// AsUpgrade renders an install with .Release.IsUpgrade set, under which charts look up what they have generated.
	AsUpgrade bool
	// Repeats, if set, is a failed revision of the same Input, whose manifest stands in for a new one.
	Repeats int
	// Again, if set, is an earlier rendering with these options. The templates run again, but unchanged text is not parsed again.
	Again *release.Rendered
	// PlannedCRDs will be served by then.
	PlannedCRDs []*unstructured.Unstructured
	// Earlier is set if other steps of the plan are applied first, and lists what they write. Templates
	// can look that up, and a chart that fails for want of something comes out with its Failure.
	Earlier func() []*unstructured.Unstructured
	// KubeVersion, if set, is a later Kubernetes to render for, without the APIs that it removes.
	// The chart's own kubeVersion is then left for the caller to judge.
	KubeVersion *version.Version
	// AllHooks gives the hooks of every operation, and not only of this one.
	AllHooks bool
	// Review has a lookup that is forbidden find nothing. If the chart then fails, it does so with ErrLookupForbidden.
	Review bool
	// Timeout, if set, stops templates that still run by then, although they are within their limits.
	Timeout time.Duration
}

// ErrLookupForbidden says that a chart cannot be rendered without an object that the user may not read.
var ErrLookupForbidden = errors.New("its chart looks up objects that you may not read")
