package install

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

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

// basis maps each thing that a plan depends on, named for people, to a fingerprint of it.
type basis map[string]string

// basisOf covers every package's intent, since the solver saw them all. With progress, it also
// covers the revisions and releases of the packages in the plan.
func basisOf(observed *state.State, plan *Plan, progress bool) basis {
	b := basis{"the platform settings": fingerprint(observed.Settings)}
	planned := map[string]bool{}
	for _, change := range plan.Changes {
		planned[change.Package] = true
	}
	for _, record := range observed.Records() {
		maps.Copy(b, intentBasis(record))
		if !progress || !planned[record.Name] {
			continue
		}
		if latest := record.Latest(); latest != nil {
			b["the newest revision of "+record.Name] = fmt.Sprintf("%d %s", latest.Spec.Revision, latest.Status.Phase)
		}
		for _, release := range record.Releases {
			b["the release "+release.String()] = fmt.Sprintf("%d %s", release.Revision, release.Status)
		}
	}
	return b
}

func intentBasis(record *state.Record) basis {
	b := basis{}
	if pkg := record.Package; pkg != nil {
		b["the Package "+record.Name] = fingerprint(struct {
			UID, Hold               string
			Spec                    api.PackageSpec
			Dependency, Terminating bool
		}{string(pkg.UID), pkg.Annotations[api.AnnotationHold], pkg.Spec, pkg.IsDependency(), record.Terminating()})
	}
	if record.Source != nil {
		b["the PackageSource "+record.Name] = fingerprint(&record.Source.Spec) + record.Source.Labels[api.LabelRepository]
	}
	return b
}

func fingerprint[T any](v T) string {
	digest, _ := api.DigestJSON(v) // These came out of JSON.
	return digest
}

// compare returns a *StaleError unless now is the same.
func (b basis) compare(now basis) error {
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(overlaid(b, now))) {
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
	const few = 8
	if len(changed) > few {
		changed = append(changed[:few], fmt.Sprintf("and %d more", len(changed)-few))
	}
	return &StaleError{Changed: changed}
}
