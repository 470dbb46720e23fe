package resolve_test

import (
	"context"
	"errors"
	"slices"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

// catalog lists candidates in any order. Repositories rank by name.
type catalog []resolve.Candidate

const brokenRepository = "unreachable"

func (c catalog) Versions(_ context.Context, name, repository string) (resolve.Offer, error) {
	var carriers []string
	byRepository := map[string][]resolve.Candidate{}
	for _, candidate := range c {
		if candidate.Name == name {
			carriers = append(carriers, candidate.Repository)
			byRepository[candidate.Repository] = append(byRepository[candidate.Repository], candidate)
		}
	}
	slices.Sort(carriers)
	offer := resolve.Offer{Repository: repository}
	for _, carrier := range slices.Compact(carriers) {
		if offer.Repository == "" || offer.Repository == carrier {
			offer.Repository, offer.Candidates = carrier, byRepository[carrier]
			continue
		}
		shadow := resolve.Shadow{Repository: carrier}
		for _, candidate := range byRepository[carrier] {
			shadow.Versions = append(shadow.Versions, candidate.Version)
		}
		slices.Sort(shadow.Versions)
		offer.Shadowed = append(offer.Shadowed, shadow)
	}
	if offer.Repository == brokenRepository {
		return offer, errors.New("the repository cannot be reached")
	}
	return offer, nil
}

func (c catalog) Providers(_ context.Context, capability string) ([]string, error) {
	var names []string
	for _, candidate := range c {
		if slices.Contains(candidate.Provides, capability) {
			names = append(names, candidate.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (c catalog) Names(context.Context) ([]string, error) {
	var names []string
	for _, candidate := range c {
		names = append(names, candidate.Name)
	}
	return names, nil
}
