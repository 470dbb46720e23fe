package intent

import (
	"context"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// handWrittenSources lists the stored sources that a person wrote, by name.
func handWrittenSources(observed *state.State) map[string]*api.PackageSource {
	handWritten := map[string]*api.PackageSource{}
	for _, record := range observed.Records() {
		if record.Source != nil && record.Source.HandWritten() {
			handWritten[record.Name] = record.Source
		}
	}
	return handWritten
}

// sourceOf finds the PackageSource of a choice, and asks the catalog only for what the cluster lacks.
// If the package is bound to a repository, the source is taken from that one. handWritten may be nil.
func sourceOf(ctx context.Context, in Input, choice resolve.Choice, handWritten *api.PackageSource, boundTo string) (*api.PackageSource, error) {
	record := in.State.Record(choice.Name)
	if boundTo != "" && handWritten == nil && (boundTo != choice.Repository || FromElsewhere(record.Source)) {
		offer, err := in.Catalog.Versions(ctx, choice.Name, boundTo)
		if err != nil {
			return nil, err
		}
		for _, offered := range offer.Candidates {
			if resolve.Compare(offered, choice.Candidate) == 0 {
				return in.Catalog.Source(ctx, offered)
			}
		}
	}
	known := []*api.PackageSource{handWritten, record.Running()}
	if record.Source != nil && !record.Source.HandWritten() {
		known = slices.Insert(known, 1, record.Source)
	}
	for _, source := range known {
		if source != nil && isChosen(source, choice) {
			if found := findLost(ctx, in, record, source); found != nil {
				return found, nil
			}
			return &api.PackageSource{ObjectMeta: OwnMetadata(source.ObjectMeta), Spec: source.Spec}, nil
		}
	}
	offered, err := in.Catalog.Source(ctx, choice.Candidate)
	if err != nil {
		// A version that has run may have left its index since.
		for _, source := range goodSources(record) {
			if isChosen(source, choice) {
				return &api.PackageSource{ObjectMeta: OwnMetadata(source.ObjectMeta), Spec: source.Spec}, nil
			}
		}
	}
	return offered, err
}

// onlyVersionKnown reports whether a source is the outline that stands for one which is not on record.
// It has no components, so applying it would uninstall the package.
func onlyVersionKnown(record *state.Record, source *api.PackageSource) bool {
	return !record.Recorded(record.Latest()) && api.EqualJSON(&source.Spec, &record.Running().Spec)
}

// findLost looks in the repositories for the source that an outline stands for, by its digest. It returns
// nil for any other source, and if they do not have it or cannot be reached.
func findLost(ctx context.Context, in Input, record *state.Record, outline *api.PackageSource) *api.PackageSource {
	if !onlyVersionKnown(record, outline) || record.Latest().Annotations[api.AnnotationSpecDigest] == "" {
		return nil
	}
	offer, _ := in.Catalog.Versions(ctx, record.Name, record.Package.Spec.Repository)
	for _, offered := range offer.Candidates {
		if offered.Digest == record.Latest().Annotations[api.AnnotationSpecDigest] {
			if found, err := in.Catalog.Source(ctx, offered); err == nil {
				return found
			}
		}
	}
	return nil
}

func isChosen(source *api.PackageSource, choice resolve.Choice) bool {
	digest, _ := api.SpecDigest(&source.Spec) // The spec was read from JSON, so it can be encoded again.
	return digest == choice.Digest
}

// VersionOf is a source's version and build, for resolve.Compare.
func VersionOf(source *api.PackageSource) resolve.Candidate {
	return resolve.Candidate{Version: source.Spec.Version, Build: source.Spec.Build}
}

func labelOf(version resolve.Candidate) string {
	return api.VersionLabel(version.Version, version.Build)
}
