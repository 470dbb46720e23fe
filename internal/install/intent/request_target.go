package intent

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// target makes the Package and the PackageSource of a choice. The warnings are about the values that the request sets.
func (d *demand) target(ctx context.Context, choice resolve.Choice) (target *Target, warnings []string, err error) {
	name := choice.Name
	record, want := d.State.Record(name), d.wants[name]
	if record.Terminating() {
		return nil, nil, beingRemoved(name)
	}
	var source *api.PackageSource
	if want != nil && want.Redefined != nil && isChosen(want.Redefined, choice) {
		source = want.Redefined
	} else if source, err = sourceOf(ctx, d.Input, choice, d.handWritten[name], d.boundTo(name)); err != nil {
		return nil, nil, err
	}
	if lock := d.lockFor(record); lock != nil {
		if err := lock.admit(source); err != nil {
			return nil, nil, err
		}
	}
	pkg := packageOf(record)
	if record.Package != nil {
		pkg.Spec = d.baseSpec(record)
	}
	target = &Target{
		Package: pkg, Source: source, Variant: choice.Variant, Passed: PassedValues(choice),
		OwnsSource: d.listed[name] && isChosen(d.handWritten[name], choice) && source.HandWritten(),
	}
	switch manifest := d.manifestOf(name); {
	case manifest != nil:
		pkg.Spec = *manifest.Spec.DeepCopy()
		delete(pkg.Annotations, api.AnnotationDependency)
		if err := d.request.Manifests.overlay("Package", &pkg.ObjectMeta, manifest.ObjectMeta); err != nil || want.Complete == nil {
			return target, nil, err
		}
		if warnings, err = want.Complete(ctx, target); err != nil {
			return nil, nil, err
		}
		more, err := want.edit(ctx, target)
		return target, append(warnings, more...), err
	case !d.solves():
		return target, nil, nil
	}
	d.recordChoice(pkg, record, choice)
	if manifests := d.request.Manifests; manifests != nil && record.Package == nil {
		// A new dependency gets the owner's label, so that it is pruned with what needs it.
		if err := manifests.overlay("Package", &pkg.ObjectMeta, metav1.ObjectMeta{}); err != nil {
			return nil, nil, err
		}
	}
	if running := record.Running(); d.request.PrePull != nil && (want != nil || running != nil && !isChosen(running, choice)) {
		setPrePull(&pkg.Spec, *d.request.PrePull)
	}
	if want == nil {
		return target, nil, nil
	}
	if chart := source.OwnChart(); chart != nil && want.Repository == "" {
		// No repository has a say in an own chart, and local content has no versions to choose from.
		if pkg.Spec.Repository = ""; chart.IsStored() {
			pkg.Spec.Version = ""
		}
	}
	warnings, err = want.edit(ctx, target)
	if variant := source.Spec.Variant(target.Variant); d.request.Wait != "" && variant != nil {
		if setWait(&pkg.Spec, variant, d.request.Wait); len(release.WithoutHooks(variant)) == 0 && len(d.request.Wants) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s has no components, so --wait has no effect on it; name the package that has them", name))
		}
	}
	return target, warnings, err
}

// boundTo is the repository that the request ties a package to, or "".
func (d *demand) boundTo(name string) string {
	switch want := d.wants[name]; {
	case want == nil:
		return ""
	case want.manifest != nil:
		return want.manifest.Spec.Repository
	default:
		return want.Repository
	}
}

// recordChoice writes the chosen constraint and variant into a Package, and whether it is a dependency.
func (d *demand) recordChoice(pkg *api.Package, record *state.Record, choice resolve.Choice) {
	// A person's own constraint is rewritten only on request.
	unclaimed := record.Package == nil || record.Package.IsDependency()
	if choice.Dependency && (unclaimed || d.pruned[choice.Name]) {
		dependencyOfRequest.apply(pkg, record, choice)
		return
	}
	delete(pkg.Annotations, api.AnnotationDependency)
	if want := d.wants[choice.Name]; want != nil && (unclaimed || want.Constraint != "" || want.Mode == resolve.Latest) {
		pkg.Spec.Version, pkg.Spec.Build = choice.Constraint, nil
	}
	if !runsUnnamed(record, choice.Variant) {
		setVariant(pkg, choice.Variant)
	}
}

// edit makes the changes to a Package that the want asks for besides a version.
func (w *Want) edit(ctx context.Context, target *Target) (warnings []string, err error) {
	pkg := target.Package
	pkg.Spec.Repository = cmp.Or(w.Repository, pkg.Spec.Repository)
	// The plan reports a variant that the source does not have.
	variant := target.Source.Spec.Variant(target.Variant)
	if w.Namespace != "" && variant != nil && !setNamespace(&pkg.Spec, variant, w.Namespace) {
		return nil, hint.With(fmt.Errorf("%s has no components, so it has no namespace", pkg.Name), "name the package that has them")
	}
	if w.TakeOver != nil {
		metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationAdopt, "true")
		if warnings, err = w.TakeOver(ctx, target); err != nil {
			return nil, err
		}
	}
	if w.Values == nil || variant == nil {
		return warnings, nil
	}
	more, err := w.Values.Apply(&pkg.Spec, variant)
	return append(warnings, more...), err
}

func beingRemoved(name string) error {
	return hint.With(fmt.Errorf("%s is being removed", name),
		"finish that first, with `kubepkg remove %s`; add --keep-releases to leave it running, or --keep-data to keep only its data", name)
}
