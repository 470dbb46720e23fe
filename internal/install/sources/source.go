package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// AnnotationAcceptedExpired records that a source came from expired metadata, which allowExpired permitted.
const AnnotationAcceptedExpired = "kubepkg.dev/accepted-expired"

// Source returns a candidate of this catalog as a PackageSource, with all that Fetcher later needs.
func (s *Set) Source(ctx context.Context, candidate resolve.Candidate) (*api.PackageSource, error) {
	stack, err := s.Stack(ctx)
	if err != nil {
		return nil, err
	}
	what := fmt.Sprintf("%s %s from repository %s", candidate.Name, repo.Label(candidate.Version, candidate.Build), candidate.Repository)
	layer, ok := stack.Layer(candidate.Repository)
	switch {
	case !ok:
		return nil, hint.With(fmt.Errorf("%s: there is no such repository", what), "see `kubepkg repo list`")
	case layer.Err != nil:
		return nil, fmt.Errorf("%s: %w", what, layer.Err)
	}
	source, err := layer.Source(candidate.Name, candidate.Digest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	if err := source.Spec.Validate(); err != nil {
		return nil, hint.With(fmt.Errorf("%s is not valid: %w", what, err), "tell the repository's publisher, or choose another version")
	}
	if layer.Trust.Mode != trust.ModeUnsigned {
		if err := repo.CheckPinned(&source.Spec); err != nil {
			return nil, hint.With(fmt.Errorf("%s: %w, so the index's signature does not cover it", what, err), "the publisher must build the index with `kubepkg repo index`")
		}
	}
	source.APIVersion, source.Kind = api.GroupVersion(s.options.Group).String(), "PackageSource"
	source.Labels = map[string]string{api.LabelRepository: layer.Name}
	summary, _ := layer.Summary(candidate.Name)
	annotations := map[string]string{
		api.AnnotationSpecDigest: candidate.Digest, api.AnnotationDescription: summary.Description, api.AnnotationHome: summary.Home,
		api.AnnotationOrigin: "", api.AnnotationPlainHTTP: "", api.AnnotationUnsigned: "", api.AnnotationReleaseNotes: "",
		AnnotationAcceptedExpired: Expired(layer.Loaded),
	}
	if layer.Trust.Mode == trust.ModeUnsigned {
		annotations[api.AnnotationUnsigned] = "true"
	}
	if s.AdHoc() {
		annotations[api.AnnotationOrigin], _ = s.Location(layer.Name)
		annotations[api.AnnotationPlainHTTP] = strings.Join(s.options.Artifacts.PlainHTTP(), ",")
	}
	for key, value := range annotations {
		if source.Annotations[key] = value; value == "" {
			delete(source.Annotations, key)
		}
	}
	return source, nil
}

// Fetcher returns the client that reaches a source's charts and tree. It loads no index.
func (s *Set) Fetcher(ctx context.Context, source *api.PackageSource) (*artifact.Client, error) {
	if source.OwnChart().IsStored() {
		return s.options.Artifacts.With(artifact.Access{Stored: &localContent{set: s, source: source}}), nil
	}
	repositories, err := s.Repositories(ctx)
	if err != nil {
		return nil, err
	}
	client, origin := s.options.Artifacts, source.Annotations[api.AnnotationOrigin]
	if i := slices.IndexFunc(s.adHoc, func(m member) bool { return m.origin == origin }); i >= 0 {
		client = s.adHoc[i].request.Client
	}
	if source.OwnChart() != nil && s.IsBundle() {
		client = s.adHoc[0].request.Client
	}
	// If any Repository lists a registry as plain HTTP, that holds for every package.
	hosts := strings.FieldsFunc(source.Annotations[api.AnnotationPlainHTTP], func(r rune) bool { return r == ',' })
	for i, r := range repositories {
		if hosts = append(hosts, r.Spec.PlainHTTPRegistries...); origin == "" && r.Name == source.Labels[api.LabelRepository] {
			if client, err = s.clientOf(ctx, &repositories[i]); err != nil {
				return nil, fmt.Errorf("repository %s: %w", r.Name, err)
			}
		}
	}
	if len(hosts) > 0 {
		client = client.With(artifact.Access{PlainHTTP: hosts})
	}
	return client, nil
}

// Registries returns a client for images, which knows the registries that the cluster's Repositories reach without TLS.
func (s *Set) Registries(ctx context.Context) (*artifact.Client, error) {
	return s.Fetcher(ctx, &api.PackageSource{})
}

// Publication is what its repository says today of a source's package. It is empty for a source that no index lists.
func (s *Set) Publication(ctx context.Context, source *api.PackageSource) (notice.Publication, error) {
	repository, origin := source.Labels[api.LabelRepository], source.Annotations[api.AnnotationOrigin]
	switch {
	case source.HandWritten() || source.OwnChart() != nil:
		return notice.Publication{}, nil
	case origin != "" && !s.AdHoc():
		return notice.Publication{}, fmt.Errorf("%w: it came from %s; give that as --repo or --bundle", ErrOriginAway, origin)
	}
	stack, err := s.Stack(ctx)
	if err != nil {
		return notice.Publication{}, err
	}
	if _, known := stack.Layer(repository); !known {
		repository = ""
	}
	return stack.Publication(source.Name, repository)
}

// ErrOriginAway is the error about a package that came from a --repo or a --bundle which this run does not have.
var ErrOriginAway = errors.New("its index is not available")
