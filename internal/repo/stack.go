package repo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Layer is one repository of a Stack: loaded, or not.
type Layer struct {
	Name string
	// Loaded has no Catalog if there is an Err.
	*Loaded
	Err error
	// Last is the cluster's memory that the load started from.
	Last trust.Accepted
}

// Stack is repositories, highest priority first. It is a resolve.Catalog.
//
// A repository that could not be loaded may have any name, so nothing below it can be chosen.
type Stack struct {
	Layers []Layer
	// Warn may be nil. It is told each warning once.
	Warn func(string)

	warned sync.Map
}

var _ resolve.Catalog = (*Stack)(nil)

func (s *Stack) warn(message string) {
	if _, repeated := s.warned.LoadOrStore(message, true); !repeated && s.Warn != nil {
		s.Warn(message)
	}
}

func (l Layer) failure() error { return fmt.Errorf("repository %s: %w", l.Name, l.Err) }

// Layer finds a repository by name.
func (s *Stack) Layer(name string) (Layer, bool) {
	if i := slices.IndexFunc(s.Layers, func(l Layer) bool { return l.Name == name }); i >= 0 {
		return s.Layers[i], true
	}
	return Layer{}, false
}

// Versions lists a package's versions in the named repository, or in the first that has the name.
func (s *Stack) Versions(_ context.Context, name, repository string) (resolve.Offer, error) {
	var offer resolve.Offer
	withheldBy := ""
	for _, layer := range s.Layers {
		wanted := offer.Repository == "" && (repository == "" || repository == layer.Name)
		if layer.Err != nil {
			if wanted {
				return resolve.Offer{}, s.blocked(layer, name, repository)
			}
			s.warn(layer.failure().Error())
			continue
		}
		summary, has := layer.Summary(name)
		if !has {
			if wanted && layer.withheld[name] != nil {
				withheldBy = layer.Name
			}
			continue
		}
		if wanted && withheldBy != "" {
			return resolve.Offer{}, Shadowed(name, layer.Name, withheldBy)
		}
		candidates, err := layer.Candidates(name, layer.Name)
		if err != nil {
			return resolve.Offer{}, fmt.Errorf("repository %s: %w", layer.Name, err)
		}
		if wanted {
			offer.Repository, offer.Candidates = layer.Name, candidates
			for _, skipped := range summary.Skipped {
				s.warn(fmt.Sprintf("repository %s: %s", layer.Name, skipped))
			}
			continue
		}
		shadow := resolve.Shadow{Repository: layer.Name}
		for _, candidate := range candidates {
			shadow.Versions = append(shadow.Versions, candidate.Version)
		}
		shadow.Versions = slices.Compact(shadow.Versions)
		offer.Shadowed = append(offer.Shadowed, shadow)
	}
	return offer, nil
}

// Publication is what the named repository says of a package or, without a name, the first that has it.
func (s *Stack) Publication(name, repository string) (notice.Publication, error) {
	for _, layer := range s.Layers {
		if repository != "" && repository != layer.Name {
			continue
		}
		if layer.Err != nil {
			return notice.Publication{}, layer.failure()
		}
		if published, err := layer.Publication(name); len(published.Versions) > 0 || err != nil {
			return published, err
		}
	}
	return notice.Publication{}, errors.New("no repository has it")
}

// blocked says so if the failed layer keeps a lower one from supplying the name.
func (s *Stack) blocked(failed Layer, name, repository string) error {
	for _, layer := range s.Layers {
		if layer.Err != nil || repository != "" {
			continue
		}
		if _, has := layer.Summary(name); has {
			return fmt.Errorf("%w; %s is not taken from the lower repository %s, since %s may shadow it", failed.failure(), name, layer.Name, failed.Name)
		}
	}
	return failed.failure()
}

// Providers names the packages that provide a capability, by priority and then by name.
func (s *Stack) Providers(_ context.Context, capability string) ([]string, error) {
	var names []string
	for _, layer := range s.Layers {
		if layer.Err != nil {
			if len(names) == 0 {
				return nil, layer.failure()
			}
			s.warn(layer.failure().Error())
			break
		}
		for _, name := range layer.Providers(capability) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// Names lists the packages of every repository that loaded.
func (s *Stack) Names(context.Context) ([]string, error) {
	var names []string
	for _, found := range s.Packages() {
		names = append(names, found.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Found is a package in one repository.
type Found struct {
	Summary
	Repository string
	// ShadowedBy names the higher repository that has the package too, or is "".
	ShadowedBy string
}

// Packages lists what every repository that loaded has, by priority and then by name.
func (s *Stack) Packages() []Found {
	var all []Found
	first := map[string]string{}
	for _, layer := range s.Layers {
		if layer.Err != nil {
			continue
		}
		for _, summary := range layer.Summaries() {
			all = append(all, Found{Summary: summary, Repository: layer.Name, ShadowedBy: first[summary.Name]})
			if first[summary.Name] == "" {
				first[summary.Name] = layer.Name
			}
		}
	}
	return all
}

// Err joins the errors of the repositories that did not load.
func (s *Stack) Err() error {
	var failures []error
	for _, layer := range s.Layers {
		if layer.Err != nil {
			failures = append(failures, layer.failure())
		}
	}
	return errors.Join(failures...)
}

// Close releases the catalogs.
func (s *Stack) Close() {
	for _, layer := range s.Layers {
		if layer.Err == nil {
			_ = layer.Close() // They were only read.
		}
	}
}
