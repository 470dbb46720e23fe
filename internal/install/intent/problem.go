package intent

import (
	"cmp"
	"fmt"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/repo/candidate"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// problem builds the solver's problem, for a request and for the stored Packages alike.
type problem struct {
	resolve.Problem
	// invalidSources says what is wrong with each hand-written source that is invalid.
	invalidSources map[string]error
}

// newProblem starts a problem in which hand-written sources hide the repositories' packages of the same name.
func newProblem(observed *state.State, handWritten map[string]*api.PackageSource) *problem {
	p := &problem{
		Problem:        resolve.Problem{ServedAPIs: observed.ServedAPIs, HandWritten: map[string]resolve.Candidate{}},
		invalidSources: map[string]error{},
	}
	for name, source := range handWritten {
		offered, err := CandidateOf(source)
		if err = cmp.Or(source.Spec.Validate(), err); err != nil {
			// An invalid source still hides the repositories, and has no variant that could be chosen.
			offered = resolve.Candidate{Name: name, Version: source.Spec.Version}
			p.invalidSources[name] = hint.With(fmt.Errorf("the PackageSource %s is invalid: %w", name, err),
				"fix it with `kubectl edit packagesource %s`", name)
		}
		p.HandWritten[name] = offered
	}
	return p
}

// subject is an installed package as it is put to the solver.
type subject struct {
	record *state.Record
	// source and variant are what the package is taken to run.
	source  *api.PackageSource
	variant string
	// manifest, if set, is the Package that replaces the stored one.
	manifest *api.Package
	// pruned says that it leaves the manifests, so it stays only if another package needs it.
	pruned bool
	// holdLifted frees it from the hold of a rollback or a lock file.
	holdLifted bool
	// originAtHand says that this run has a source for a package that came from a --repo, a --bundle or a chart.
	originAtHand bool
	// gated says that only the rollout of a set may move it.
	gated bool
}

// addInstalled puts an installed package in the problem, and returns how it is described there.
func (p *problem) addInstalled(s subject) (resolve.Installed, error) {
	installed, err := s.describe()
	if err != nil {
		return installed, err
	}
	_, handWritten := p.HandWritten[s.record.Name]
	installed.Fixed = s.fixedBy(handWritten)
	p.Installed = append(p.Installed, installed)
	return installed, nil
}

// spec is the Package's spec that counts.
func (s subject) spec() *api.PackageSpec { return &cmp.Or(s.manifest, s.record.Package).Spec }

func (s subject) describe() (resolve.Installed, error) {
	runs, err := CandidateOf(s.source)
	spec := s.spec()
	installed := resolve.Installed{
		Candidate: runs, Variant: s.variant, Constraint: spec.Version, Repository: spec.Repository, Ignore: spec.IgnoreDependencies,
		Needs: needsOf(spec),
	}
	if good := s.record.LastGood(); good == nil || good.Spec.Version != s.source.Spec.VersionOrUnversioned() {
		installed.Unfinished, installed.LastGood = true, cmp.Or(good, &api.PackageRevision{}).Spec.Version
	}
	switch {
	case s.pruned:
		installed.Dependency = true
	case s.manifest != nil:
		installed.Variant, installed.VariantPinned = cmp.Or(spec.Variant, api.DefaultVariant), spec.Variant != ""
	case s.record.Package.IsDependency():
		installed.Dependency = true
	default:
		installed.VariantPinned = spec.Variant == s.variant
	}
	return installed, err
}

// fixedBy says why the package may not move, or returns resolve.NotFixed.
func (s subject) fixedBy(handWritten bool) resolve.Fixed {
	hold := s.record.Held()
	switch {
	case s.spec().Suspend:
		return resolve.FixedSuspended
	case s.record.Package.IsHeld():
		return resolve.FixedByUser
	case hold == api.HoldRollback && !s.holdLifted:
		return resolve.FixedByRollback
	case hold == api.HoldLock && !s.holdLifted:
		return resolve.FixedByLock
	case handWritten:
		return resolve.FixedHandWritten
	case s.source.OwnChart() != nil && !s.originAtHand && s.spec().Repository == "":
		return resolve.FixedChart
	case FromElsewhere(s.source) && !s.originAtHand && s.spec().Repository == "":
		return resolve.FixedOrigin
	case s.gated:
		return resolve.FixedBySet
	}
	return resolve.NotFixed
}

// wantOf is what a Package asks of the solver. Without binding, its version and variant are left out,
// as for a dependency, whose requirers decide those.
func wantOf(pkg *api.Package, binding bool) resolve.Want {
	want := resolve.Want{Name: pkg.Name, Repository: pkg.Spec.Repository, Ignore: pkg.Spec.IgnoreDependencies, Needs: needsOf(&pkg.Spec)}
	if binding {
		want.Constraint, want.Variant, want.Exact = pkg.Spec.Version, pkg.Spec.Variant, declaredBuild(&pkg.Spec)
	}
	return want
}

// declaredBuild is nil unless a Package names a build.
func declaredBuild(spec *api.PackageSpec) *resolve.Exact {
	if spec.Build == nil {
		return nil
	}
	return &resolve.Exact{Version: spec.ExactVersion(), Build: *spec.Build, Declared: true}
}

// needsOf leaves out a need that cannot be read, which the plan reports.
func needsOf(spec *api.PackageSpec) (needs []resolve.Requirement) {
	for _, text := range spec.Needs {
		if need, err := api.ParseNeed(text); err == nil {
			needs = append(needs, resolve.Requirement{Package: need.Package, Capability: need.Capability, Version: need.Version})
		}
	}
	return needs
}

// CandidateOf describes a PackageSource to the solver.
func CandidateOf(source *api.PackageSource) (resolve.Candidate, error) {
	described, err := candidate.Of(source.Name, &source.Spec, source.Labels[api.LabelRepository])
	if err != nil {
		return described, fmt.Errorf("PackageSource %s: %w", source.Name, err)
	}
	return described, nil
}

// running describes the packages as they are on the cluster.
func running(observed *state.State) ([]resolve.Installed, error) {
	p := newProblem(observed, nil)
	for _, record := range observed.Installed() {
		source := record.Running()
		if source == nil {
			continue
		}
		if _, err := p.addInstalled(subject{record: record, source: source, variant: record.RunningVariant(), originAtHand: true}); err != nil {
			return nil, err
		}
	}
	return p.Installed, nil
}

// Graph gives the installed packages with the edges between them.
func Graph(observed *state.State) (*resolve.Solution, error) {
	installed, err := running(observed)
	if err != nil {
		return nil, err
	}
	return resolve.Graph(installed, observed.ServedAPIs), nil
}
