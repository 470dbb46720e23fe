package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/values/refs"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// review is the backend of a plan that is only shown. Releases are stored in Secrets, which a reviewer may well not read, so it
// renders such a release again from the revision that made it.
type review struct {
	backend.Backend
	builder *builder
	assumed map[release.Ref]*state.Record

	mu sync.Mutex
	// unchecked has the packages that each limit holds for.
	unchecked map[string][]string
}

var errSecretValues = fmt.Errorf("it has values from Secrets: %w", refs.ErrWithheld)

func (b *builder) beginReview() {
	b.review = &review{Backend: b.plan.Backend, builder: b, assumed: b.plan.State.AssumeRecorded(), unchecked: map[string][]string{}}
	b.plan.Backend, b.plan.cluster.backend, b.rendering.Review = b.review, b.review, true
	for _, record := range b.review.assumed {
		b.review.note("you may not read Secrets, where releases are stored, so each release is assumed to match its last good revision", record.Name)
	}
}

func (r *review) note(limit, about string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unchecked[limit] = append(r.unchecked[limit], about)
}

// checkSecrets keeps a package's objects out of sight if they may hold values that cannot be read, and so cannot be blanked. r may be nil.
func (r *review) checkSecrets(change *Change) error {
	if r == nil || !slices.ContainsFunc(change.Record.Releases, func(rel release.Summary) bool { return r.assumed[rel.Ref] != nil }) {
		return nil
	}
	if change.Record.UsesSecrets() || r.builder.plan.State.Settings.ValuesSecret != "" {
		return errSecretValues
	}
	return nil
}

func (r *review) Get(ctx context.Context, ref release.Ref, revision int) (*release.Release, error) {
	rel, err := r.Backend.Get(ctx, ref, revision)
	switch record := r.assumed[ref]; {
	case !apierrors.IsForbidden(err):
		return rel, err
	case record == nil:
		r.note("you may not read Secrets, so a Helm release of the same name would go unnoticed", ref.String())
		return nil, nil
	default:
		rel = &release.Release{Summary: r.builder.plan.State.Releases[ref]}
		if r.renderAgain(ctx, record, rel) != nil {
			r.note("the chart that runs cannot be rendered again, so objects and fields that would be deleted are not shown", record.Name)
		}
		return rel, context.Cause(ctx)
	}
}

// renderAgain gives a release the content that its package's last good revision renders to.
func (r *review) renderAgain(ctx context.Context, record *state.Record, rel *release.Release) error {
	good := record.LastGood()
	source, snapshot := record.SourceOf(good), good.Spec.Snapshot
	variant := source.Spec.Variant(good.Spec.Variant)
	if snapshot == nil || variant == nil {
		return errors.New("the revision has no snapshot")
	}
	specs := release.SpecsOf(record.Name, &source.Spec, &snapshot.Package, variant)
	i := slices.IndexFunc(specs, func(spec release.Spec) bool { return spec.Ref == rel.Ref })
	if i < 0 {
		return errors.New("the snapshot has no such release")
	}
	input := &content.Input{Spec: specs[i]}
	effective, err := r.builder.values.Resolve(ctx, refs.Layers{
		SkipPlatform: source.Annotations[api.AnnotationSkipPlatformValues] == "true", Passed: snapshot.Passed[input.Component.Name].Raw,
		Override: snapshot.Package.Override(variant, variant.Component(input.Component.Name)), Namespace: rel.Namespace,
	})
	if err == nil {
		input.Values = effective.Values
		input.Fetcher, err = r.builder.fetchers.Fetcher(ctx, source)
	}
	if err == nil {
		input.Chart, err = content.Chart(ctx, input.Fetcher, &source.Spec, variant, &input.Component)
	}
	if err != nil {
		return err
	}
	rendered, err := r.Render(ctx, input, content.Options{Review: true, AllHooks: true, AsUpgrade: rel.Revision > 1})
	if err == nil {
		rel.Objects, rel.Settled, rel.Hooks, rel.CRDs, rel.Values = rendered.Objects, rendered.Objects, rendered.HookEvents, rendered.CRDs, input.Values
	}
	return err
}

// conclude turns the problems that only the reviewer's rights cause into the plan's Unchecked. r may be nil.
func (r *review) conclude() {
	if r == nil {
		return
	}
	for _, change := range r.builder.plan.Changes {
		change.Problems = slices.DeleteFunc(change.Problems, func(problem error) bool {
			switch {
			case errors.Is(problem, refs.ErrWithheld):
				r.note("values from Secrets or encrypted files cannot be read, so only the Package is compared, and not the objects", change.Package)
			case errors.Is(problem, content.ErrLookupForbidden), apierrors.IsForbidden(problem) && kube.Says(problem, " cannot "):
				r.note(r.builder.plan.Redactor.Text(problem.Error())+"; so only the Package is compared, and not the objects", change.Package)
			default:
				return false
			}
			change.Hidden = true
			return true
		})
	}
	for _, limit := range slices.Sorted(maps.Keys(r.unchecked)) {
		const few = 8
		about := slices.Compact(slices.Sorted(slices.Values(r.unchecked[limit])))
		if len(about) > few+1 {
			about = append(about[:few], fmt.Sprintf("and %d more", len(about)-few))
		}
		r.builder.plan.Unchecked = append(r.builder.plan.Unchecked, fmt.Sprintf("%s (%s)", limit, strings.Join(about, ", ")))
	}
}
