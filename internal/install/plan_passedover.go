package install

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// passedOver is the newest version inside a constraint that a plan did not take. It lets the
// operator apply what the plan showed, and still follow the constraint afterwards.
type passedOver struct {
	Version string `json:"version"`
	Build   int32  `json:"build,omitempty"`
	// Spec is the digest of the Package's spec at the time.
	Spec string `json:"spec"`
}

// newestOffered is the newest candidate that a Package admits, if there is one.
func (e *Engine) newestOffered(ctx context.Context, pkg *api.Package) (resolve.Candidate, bool, error) {
	offer, err := e.Sources.Versions(ctx, pkg.Name, pkg.Spec.Repository)
	for _, candidate := range offer.Candidates {
		if resolve.Admits(pkg.Spec.Version, candidate.Version) {
			return candidate, true, nil
		}
	}
	return resolve.Candidate{}, false, err
}

// notePassedOver marks the source of a change that is written anyway.
func (p *planner) notePassedOver(ctx context.Context, change *Change) error {
	record, target := change.Record, change.Target
	unchanged := record.Package != nil && record.Source != nil &&
		sameJSON(&record.Package.Spec, &target.Package.Spec) && sameJSON(&record.Source.Spec, &target.Source.Spec)
	if !p.solves() || p.Store == nil || unchanged || target.Source.HandWritten() || fromElsewhere(target.Source) {
		return nil
	}
	delete(target.Source.Annotations, api.AnnotationPassedOver)
	newest, found, err := p.newestOffered(ctx, target.Package)
	if !found || resolve.Compare(newest, resolve.Candidate{Version: target.Source.Spec.Version, Build: target.Source.Spec.Build}) <= 0 {
		return err
	}
	spec, err := api.DigestJSON(&target.Package.Spec)
	if err != nil {
		return err
	}
	text, err := json.Marshal(passedOver{Version: newest.Version, Build: newest.Build, Spec: spec})
	metav1.SetMetaDataAnnotation(&target.Source.ObjectMeta, api.AnnotationPassedOver, string(text))
	return err
}

// choiceStands reports whether neither the Package nor the offer has changed since a plan passed over a newer version.
func (e *Engine) choiceStands(ctx context.Context, pkg *api.Package, source *api.PackageSource) bool {
	var noted passedOver
	if source == nil || json.Unmarshal([]byte(source.Annotations[api.AnnotationPassedOver]), &noted) != nil {
		return false
	}
	if spec, _ := api.DigestJSON(&pkg.Spec); spec != noted.Spec {
		return false
	}
	newest, found, _ := e.newestOffered(ctx, pkg) // A repository that is down offers nothing new.
	return !found || resolve.Compare(newest, resolve.Candidate{Version: noted.Version, Build: noted.Build}) <= 0
}
