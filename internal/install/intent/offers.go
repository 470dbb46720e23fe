package intent

import (
	"context"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// offers is a catalog that has other versions of some packages.
type offers struct {
	resolve.Catalog
	// hidden tells, by package, the versions to leave out.
	hidden map[string]func(resolve.Candidate) bool
	// recorded are versions that a package has run well, which it may return to although their index has dropped or withdrawn them.
	recorded map[string]resolve.Candidate
}

func (o offers) Versions(ctx context.Context, name, repository string) (resolve.Offer, error) {
	offer, err := o.Catalog.Versions(ctx, name, repository)
	if hides := o.hidden[name]; hides != nil {
		offer.Candidates = slices.DeleteFunc(slices.Clone(offer.Candidates), hides)
	}
	earlier, has := o.recorded[name]
	if !has || err != nil || repository != "" && repository != earlier.Repository {
		return offer, err
	}
	newestFirst := func(a, b resolve.Candidate) int { return resolve.Compare(b, a) }
	if at, listed := slices.BinarySearchFunc(offer.Candidates, earlier, newestFirst); !listed {
		offer.Candidates = slices.Insert(slices.Clone(offer.Candidates), at, earlier)
	} else if offer.Candidates[at].Withdrawn != "" {
		offer.Candidates = slices.Replace(slices.Clone(offer.Candidates), at, at+1, earlier)
	}
	return offer, nil
}

// withRecorded lets each want that rules out the installed version go back to one that ran well: the last, or
// the very build that it pins.
func withRecorded(catalog resolve.Catalog, observed *state.State, p resolve.Problem) offers {
	o := offers{Catalog: catalog, recorded: map[string]resolve.Candidate{}}
	installed := map[string]resolve.Candidate{}
	for _, i := range p.Installed {
		installed[i.Name] = i.Candidate
	}
	for _, want := range p.Wants {
		record := observed.Record(want.Name)
		if runs, has := installed[want.Name]; !has || admits(want, runs) {
			continue
		}
		for _, source := range goodSources(record) {
			if earlier, err := CandidateOf(source); err == nil && admits(want, earlier) && !source.HandWritten() && !FromElsewhere(source) {
				o.recorded[want.Name] = earlier
				break
			}
			if want.Exact == nil {
				break
			}
		}
	}
	return o
}

func admits(want resolve.Want, version resolve.Candidate) bool {
	exact := want.Exact
	return resolve.Admits(want.Constraint, version.Version) &&
		(exact == nil || resolve.Compare(version, resolve.Candidate{Version: exact.Version, Build: exact.Build}) == 0)
}

// goodSources are those of the revisions that were applied in full, newest first.
func goodSources(record *state.Record) (sources []*api.PackageSource) {
	for _, revision := range slices.Backward(record.Revisions) {
		if revision.Good() && record.Recorded(revision) {
			sources = append(sources, record.SourceOf(revision))
		}
	}
	return sources
}
