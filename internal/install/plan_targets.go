package install

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// addChanges gives a change to each package that the request is about.
func (p *planner) addChanges(ctx context.Context, solution *resolve.Solution) error {
	scope, err := p.scope(solution)
	if err != nil {
		return err
	}
	var changes []*Change
	for _, choice := range solution.Choices {
		if !scope[choice.Name] {
			continue
		}
		change, err := p.change(ctx, choice)
		if err != nil {
			return err
		}
		changes = append(changes, change)
	}
	p.plan.Changes, err = p.withRemovals(changes)
	return err
}

// scope names what was asked for, what has to move for it, and all that those wait for.
func (p *planner) scope(solution *resolve.Solution) (map[string]bool, error) {
	before, err := Graph(p.state)
	if err != nil {
		return nil, err
	}
	was := map[string]resolve.Choice{}
	for _, choice := range before.Choices {
		was[choice.Name] = choice
	}
	everything := p.plan.Settings.ValuesSecret != p.state.Settings.ValuesSecret ||
		!maps.Equal(p.plan.Settings.NamespaceLabels, p.state.Settings.NamespaceLabels)
	scope := map[string]bool{}
	for _, choice := range slices.Backward(solution.Choices) {
		name, record := choice.Name, p.state.Record(choice.Name)
		if !p.solves() {
			// Against the snapshot, so that running an interrupted removal again finds what is left to do.
			latest := record.Latest()
			scope[name] = latest != nil && latest.Spec.Snapshot != nil && !record.Restored() && !record.Terminating() &&
				!sameJSON(latest.Spec.Snapshot.Passed, passedOf(choice))
			continue
		}
		old, runs := was[name]
		moves := !runs || old.Digest != choice.Digest || old.Variant != choice.Variant || !sameJSON(passedOf(old), passedOf(choice))
		if scope[name] || moves || p.wants[name] != nil || p.pruned[name] || everything && !record.Terminating() {
			scope[name] = true
			for _, needed := range choice.After {
				scope[needed] = true
			}
		}
	}
	return scope, nil
}

func (p *planner) change(ctx context.Context, choice resolve.Choice) (*Change, error) {
	record, want := p.state.Record(choice.Name), p.wants[choice.Name]
	change := newChange(record)
	change.After, change.HeldBack, change.Alternatives = choice.After, choice.HeldBack, choice.Alternatives
	change.Reason = p.reason(choice)
	if record.Terminating() {
		return nil, hint.With(fmt.Errorf("%s is being removed", record.Name), "finish that with `kubepkg remove %s`, then try again", record.Name)
	}
	source, err := p.source(ctx, choice, p.boundTo(choice.Name))
	if err != nil {
		return nil, err
	}
	if p.request.Lock != nil {
		if err := p.request.Lock.admit(source); err != nil {
			return nil, err
		}
	}
	target := &Target{Source: source, Variant: choice.Variant, Passed: passedOf(choice), OwnsSource: p.listed[choice.Name] && source.HandWritten()}
	change.Target = target
	if target.Package, err = p.intendedPackage(ctx, change, choice); err != nil {
		return nil, err
	}
	if want != nil && want.Mode != resolve.Keep && fromElsewhere(source) && !p.Sources.AdHoc() {
		change.HeldBack = fmt.Sprintf("it came from %s; give that as --repo or --bundle, or bind it with `kubepkg upgrade %s --repository NAME`",
			source.Annotations[api.AnnotationOrigin], record.Name)
	}
	if choice.Broken != "" {
		change.warnf("%s", choice.Broken)
	}
	switch {
	case target.Package.Spec.Suspend:
		change.move = moveLeave
		change.warnf("it is suspended, so its releases stay as they are")
	case p.staysRestored(change, choice):
		change.move = moveLeave
		if record.Source != nil {
			target.Source = record.Source
		}
		if want == nil || want.Values == nil && want.manifest == nil {
			target.Package.Spec = record.Package.Spec
		}
		if record.Held() != "" {
			change.HeldBack = fmt.Sprintf("a rollback holds it; `kubepkg upgrade %s` lifts the hold", record.Name)
		}
		return change, nil
	}
	if err := p.settleHold(change); err != nil {
		return nil, err
	}
	return change, p.notePassedOver(ctx, change)
}

func newChange(record *state.Record) *Change {
	change := &Change{Package: record.Name, Record: record}
	if good := record.LastGood(); good != nil {
		change.From = record.SourceOf(good).Spec.VersionOrUnversioned()
	}
	return change
}

func (p *planner) reason(choice resolve.Choice) string {
	switch {
	case !p.solves():
		return "the values passed to it change"
	case choice.Wanted:
		return "requested"
	case len(choice.RequiredBy) == 0 && p.wants[choice.Name] != nil:
		return "requested"
	case len(choice.RequiredBy) == 0:
		return "installed"
	}
	first := choice.RequiredBy[0]
	reason := "required by " + first.Name
	if first.Requirement.Capability != "" {
		reason = fmt.Sprintf("provides %s for %s", first.Requirement.Capability, first.Name)
	} else if first.Requirement.Version != "" {
		reason += " (" + first.Requirement.Version + ")"
	}
	if others := len(choice.RequiredBy) - 1; others > 0 {
		reason += fmt.Sprintf(" and %d more", others)
	}
	return reason
}

// source finds the PackageSource of a choice, asking the repositories only for what the cluster lacks.
// If a repository is named, the source is taken from that one.
func (p *planner) source(ctx context.Context, choice resolve.Choice, repository string) (*api.PackageSource, error) {
	record, handWritten := p.state.Record(choice.Name), p.handWritten[choice.Name]
	if repository != "" && handWritten == nil && (repository != choice.Repository || fromElsewhere(record.Source)) {
		offer, err := p.Sources.Versions(ctx, choice.Name, repository)
		if err != nil {
			return nil, err
		}
		for _, offered := range offer.Candidates {
			if resolve.Compare(offered, choice.Candidate) == 0 {
				return p.Sources.Source(ctx, offered)
			}
		}
	}
	known := []*api.PackageSource{handWritten, record.Running()}
	if record.Source != nil && !record.Source.HandWritten() {
		known = slices.Insert(known, 1, record.Source)
	}
	for _, source := range known {
		if source == nil {
			continue
		}
		if digest, _ := api.SpecDigest(&source.Spec); digest == choice.Digest {
			return &api.PackageSource{ObjectMeta: intentOf(source.ObjectMeta), Spec: source.Spec}, nil
		}
	}
	return p.Sources.Source(ctx, choice.Candidate)
}

// boundTo is the repository that the request ties a package to, or "".
func (p *planner) boundTo(name string) string {
	want := p.wants[name]
	switch {
	case want == nil:
		return ""
	case want.manifest != nil:
		return want.manifest.Spec.Repository
	}
	return want.Repository
}

func (p *planner) intendedPackage(ctx context.Context, change *Change, choice resolve.Choice) (*api.Package, error) {
	record, want := change.Record, p.wants[choice.Name]
	pkg := &api.Package{ObjectMeta: metav1.ObjectMeta{Name: choice.Name}}
	if record.Package != nil {
		pkg.ObjectMeta, pkg.Spec = intentOf(record.Package.ObjectMeta), *record.Package.Spec.DeepCopy()
	}
	if want != nil && want.manifest != nil {
		pkg.Spec = *want.manifest.Spec.DeepCopy()
		delete(pkg.Annotations, api.AnnotationDependency)
		return pkg, p.request.Manifests.overlay("Package", &pkg.ObjectMeta, want.manifest.ObjectMeta)
	}
	if !p.solves() {
		return pkg, nil
	}
	dependency := choice.Dependency && (record.Package == nil || record.Package.IsDependency() || p.pruned[choice.Name])
	if dependency {
		markDependency(pkg, choice)
	} else {
		delete(pkg.Annotations, api.AnnotationDependency)
	}
	if manifests := p.request.Manifests; manifests != nil && record.Package == nil {
		if err := manifests.overlay("Package", &pkg.ObjectMeta, metav1.ObjectMeta{}); err != nil {
			return nil, err
		}
	}
	if dependency || want != nil && (record.Package == nil || record.Package.IsDependency() || want.Constraint != "" || want.Mode == resolve.Latest) {
		pkg.Spec.Version = choice.Constraint
	}
	if choice.Variant != cmp.Or(pkg.Spec.Variant, api.DefaultVariant) && (record.Package == nil || choice.Variant != record.RunningVariant() || pkg.Spec.Variant != "") {
		pkg.Spec.Variant = choice.Variant
	}
	if want == nil {
		return pkg, nil
	}
	pkg.Spec.Repository = cmp.Or(want.Repository, pkg.Spec.Repository)
	variant := change.Target.Source.Spec.Variant(choice.Variant)
	if want.Adopt {
		if err := p.takeOver(ctx, want, pkg, variant); err != nil {
			return nil, err
		}
	}
	if want.Values != nil && variant != nil {
		warnings, err := want.Values.Apply(&pkg.Spec, variant)
		p.plan.Warnings = append(p.plan.Warnings, warnings...)
		if err != nil {
			return nil, err
		}
	}
	return pkg, nil
}

func markDependency(pkg *api.Package, choice resolve.Choice) {
	if len(choice.RequiredBy) > 0 {
		by := choice.RequiredBy[0]
		metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationDependency, strings.TrimSpace("required by "+by.Name+" "+by.Version))
	} else if !pkg.IsDependency() {
		metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationDependency, "no longer required")
	}
}
