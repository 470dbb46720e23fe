package platform

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// own is a package that is made of a chart.
type own struct {
	definition
	record *state.Record
	// repository and chart say where its versions are. Local content has no repository.
	repository, chart string
	// installed is what it runs, if that is an own chart too, or nil.
	installed *pinned
	// at is its only version that is at hand, or nil. Its other versions are offered only if it moves.
	at    *pinned
	moves bool
	// named says that the command line gives the chart's location, and not only the package's name.
	named bool
	// trust is what is given for its chart, and digest what its archive must have, or "".
	trust  Trust
	digest string
	// declared says that a platform file has it. Its digest is then the lock's.
	declared bool
}

// catalog hides the repositories' packages that have the name of an own one.
type catalog struct {
	intent.Catalog
	charts *Charts
	own    map[string]*own
}

// Versions describes a version that has not been fetched by what is known of the package, which is all that the solver needs.
func (c *catalog) Versions(ctx context.Context, name, repository string) (resolve.Offer, error) {
	o := c.own[name]
	if o == nil {
		return c.Catalog.Versions(ctx, name, repository)
	}
	versions, err := c.charts.versionsOf(ctx, o)
	if err != nil {
		return resolve.Offer{}, err
	}
	var offer resolve.Offer
	for _, version := range versions {
		candidate, err := intent.CandidateOf(c.charts.sourceOf(o, version))
		if err != nil {
			return offer, err
		}
		offer.Repository, offer.Candidates = candidate.Repository, append(offer.Candidates, candidate)
	}
	return offer, nil
}

// Outline is Source without a fetch, so the chart may lack its digest.
func (c *catalog) Outline(ctx context.Context, candidate resolve.Candidate) (*api.PackageSource, error) {
	return c.source(ctx, candidate, func(_ context.Context, _ *own, version pinned) (pinned, error) { return version, nil })
}

func (c *catalog) Source(ctx context.Context, candidate resolve.Candidate) (*api.PackageSource, error) {
	return c.source(ctx, candidate, c.charts.pin)
}

func (c *catalog) source(ctx context.Context, candidate resolve.Candidate, pin func(context.Context, *own, pinned) (pinned, error)) (*api.PackageSource, error) {
	o := c.own[candidate.Name]
	if o == nil {
		return c.Catalog.Source(ctx, candidate)
	}
	versions, err := c.charts.versionsOf(ctx, o)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(versions, func(version pinned) bool { return version.version == candidate.Version })
	if i < 0 {
		return nil, fmt.Errorf("the chart of %s has no version %s", o.name, candidate.Version)
	}
	version := versions[i]
	if version.chart.Digest == "" {
		if version, err = pin(ctx, o, version); err != nil {
			return nil, err
		}
	}
	return c.charts.sourceOf(o, version), nil
}

// sourceOf gives a version the APIs that rendering has shown or, before that, those of the version that runs.
func (c *Charts) sourceOf(o *own, version pinned) *api.PackageSource {
	d := o.definition
	if learned, known := c.learned[lesson{o.name, version.chart.Digest}]; known {
		d.apis = learned
	}
	return d.source(version)
}

// versionsOf lists what a package may run, newest first.
func (c *Charts) versionsOf(ctx context.Context, o *own) (versions []pinned, err error) {
	if o.moves && o.repository != "" {
		listed, err := c.list(ctx, o)
		if err != nil {
			return nil, err
		}
		versions = slices.DeleteFunc(listed, func(version pinned) bool { return o.at != nil && version.version == o.at.version })
	}
	if o.at != nil {
		versions = append(versions, *o.at)
	}
	slices.SortStableFunc(versions, func(a, b pinned) int {
		return resolve.Compare(resolve.Candidate{Version: b.version}, resolve.Candidate{Version: a.version})
	})
	return versions, nil
}

// newestOf returns the newest version that a constraint admits, as the solver would: a prerelease only if there is nothing else.
func newestOf(versions []pinned, constraint string) *pinned {
	var prerelease *pinned
	for i, version := range versions {
		switch {
		case !resolve.Admits(constraint, version.version):
		case constraint != "" || resolve.Admits("*", version.version):
			return &versions[i]
		case prerelease == nil:
			prerelease = &versions[i]
		}
	}
	return prerelease
}
