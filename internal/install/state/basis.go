package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
)

// changesNamed is how many differences a StaleError names.
const changesNamed = 8

// StaleError says that the cluster is no longer what a plan was made from.
type StaleError struct {
	// Changed names what is different.
	Changed []string
}

func (e *StaleError) Error() string {
	return "the plan is stale: " + strings.Join(e.Changed, "; ")
}

// Hint gives the next step.
func (e *StaleError) Hint() string { return "make the plan again, and review it" }

// Basis maps each thing that a plan depends on, named for people, to a fingerprint of it.
// Saved plans store it, so its names and fingerprints are part of their format.
type Basis map[string]string

// Basis covers the settings and every package's Package and PackageSource, since the solver saw them
// all. For the named packages it also covers the newest revision and the releases.
func (s *State) Basis(withReleases []string) Basis {
	basis := Basis{"the platform settings": Fingerprint(s.Settings)}
	for _, record := range s.Records() {
		maps.Copy(basis, record.Basis())
	}
	for _, name := range withReleases {
		record := s.Record(name)
		if latest := record.Latest(); latest != nil {
			basis["the newest revision of "+name] = fmt.Sprintf("%d %s", latest.Spec.Revision, latest.Status.Phase)
		}
		for _, rel := range record.Releases {
			basis["the release "+rel.String()] = fmt.Sprintf("%d %s", rel.Revision, rel.Status)
		}
	}
	return basis
}

// Basis covers the package's Package and PackageSource.
func (r *Record) Basis() Basis {
	basis := Basis{}
	if pkg := r.Package; pkg != nil {
		basis["the Package "+r.Name] = Fingerprint(struct {
			UID, Hold               string
			Spec                    api.PackageSpec
			Dependency, Terminating bool
		}{string(pkg.UID), pkg.Annotations[api.AnnotationHold], pkg.Spec, pkg.IsDependency(), r.Terminating()})
		if pkg.IsHeld() {
			basis["the hold on "+r.Name] = "held"
		}
	}
	if r.Source != nil {
		basis["the PackageSource "+r.Name] = Fingerprint(&r.Source.Spec) + r.Source.Labels[api.LabelRepository]
	}
	return basis
}

// Fingerprint is the digest of a value that was read from JSON, and so can be written as JSON again.
func Fingerprint[T any](value T) string {
	digest, _ := api.DigestJSON(value)
	return digest
}

// Compare returns a *StaleError that names the differences, or nil if there are none.
func (b Basis) Compare(now Basis) error {
	names := slices.AppendSeq(slices.Collect(maps.Keys(b)), maps.Keys(now))
	slices.Sort(names)
	var changed []string
	for _, name := range slices.Compact(names) {
		switch {
		case b[name] == now[name]:
		case b[name] == "":
			changed = append(changed, name+" is new")
		case now[name] == "":
			changed = append(changed, name+" is gone")
		default:
			changed = append(changed, name+" changed")
		}
	}
	if len(changed) == 0 {
		return nil
	}
	if more := len(changed) - changesNamed; more > 0 {
		changed = append(changed[:changesNamed], fmt.Sprintf("and %d more", more))
	}
	return &StaleError{Changed: changed}
}
