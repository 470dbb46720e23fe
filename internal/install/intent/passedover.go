package intent

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// passedOver is the newest version inside a constraint that a request did not take. It lets the
// operator apply what the plan showed, and still follow the constraint when something newer comes.
type passedOver struct {
	Version string `json:"version"`
	Build   int32  `json:"build,omitempty"`
	// Spec is the digest of the Package's spec at the time.
	Spec string `json:"spec"`
}

// newestAdmitted is the newest version on offer that a Package's constraint admits, if there is one.
func newestAdmitted(ctx context.Context, catalog Catalog, pkg *api.Package) (resolve.Candidate, bool, error) {
	offer, err := catalog.Versions(ctx, pkg.Name, pkg.Spec.Repository)
	for _, offered := range offer.Candidates {
		if resolve.Admits(pkg.Spec.Version, offered.Version) && offered.Withdrawn == "" {
			return offered, true, nil
		}
	}
	return resolve.Candidate{}, false, err
}

// notePassedOver annotates the target's source, but only if the target is written anyway.
func notePassedOver(ctx context.Context, catalog Catalog, record *state.Record, target *Target) error {
	unchanged := record.Package != nil && record.Source != nil &&
		api.EqualJSON(&record.Package.Spec, &target.Package.Spec) && api.EqualJSON(&record.Source.Spec, &target.Source.Spec)
	if unchanged || target.Source.HandWritten() || FromElsewhere(target.Source) {
		return nil
	}
	delete(target.Source.Annotations, api.AnnotationPassedOver)
	newest, found, err := newestAdmitted(ctx, catalog, target.Package)
	if !found || resolve.Compare(newest, VersionOf(target.Source)) <= 0 {
		return err
	}
	text, err := json.Marshal(passedOver{Version: newest.Version, Build: newest.Build, Spec: state.Fingerprint(&target.Package.Spec)})
	metav1.SetMetaDataAnnotation(&target.Source.ObjectMeta, api.AnnotationPassedOver, string(text))
	return err
}

// sourceIsLost reports whether a package has run, and its PackageSource has been deleted since. That may
// have hidden the repositories, or have passed over a version, and its absence asks for no upgrade.
func sourceIsLost(record *state.Record) bool { return record.Source == nil && record.Latest() != nil }

// newerOnOffer returns the newest version inside a Package's constraint, if that is newer than runs.
func newerOnOffer(ctx context.Context, catalog Catalog, record *state.Record, runs resolve.Candidate) (resolve.Candidate, bool) {
	if sourceIsLost(record) {
		return resolve.Candidate{}, false
	}
	newest, found, _ := newestAdmitted(ctx, catalog, record.Package) // A repository that is down offers nothing new.
	return newest, found && resolve.Compare(newest, runs) > 0
}

// wasPassedOver reports whether a request has seen a version and not taken it, since the Package last changed.
func wasPassedOver(record *state.Record, version resolve.Candidate) bool {
	var noted passedOver
	if record.Source == nil || json.Unmarshal([]byte(record.Source.Annotations[api.AnnotationPassedOver]), &noted) != nil {
		return false
	}
	return noted.Spec == state.Fingerprint(&record.Package.Spec) && resolve.Compare(version, resolve.Candidate{Version: noted.Version, Build: noted.Build}) <= 0
}
