package intent

import (
	"cmp"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// RunsWith gives the options in force for the change: those of its request's flags, and those that its Package keeps.
func (i *Intent) RunsWith() api.RunOptions {
	options := i.Options
	if request := i.Record.OpenRequest(); request != nil && i.Unattended {
		options = request.RunOptions
	}
	if i.Op != Remove {
		options.Replace = options.Replace || i.Target.Package.Spec.Replaces()
	} else if i.Record.Terminating() && i.Record.Package.Annotations[api.AnnotationNoHooks] == "true" {
		options.NoHooks = true
	}
	return options
}

// WaitOf says when the objects of a component are waited for.
func (i *Intent) WaitOf(component string) api.WaitMode {
	pkg, source := i.Record.Package, i.Record.Running()
	if i.Op != Remove {
		pkg, source = i.Target.Package, i.Source()
	}
	var variant *api.Variant
	if source != nil {
		variant = source.Spec.Variant(i.Variant())
	}
	return cmp.Or(i.RunsWith().Wait, pkg.Spec.OverrideNamed(variant, component).Wait, api.WaitBeforeHooks)
}

// passOptions gives a request's options to its intents. Those that get a change past a refusal are for
// all of them, since the plan shows what they do. The others are only for the packages that the request
// names or removes: a dependency that comes along still runs its migration.
func (s *Set) passOptions(options api.RunOptions, isNamed func(pkg string) bool) {
	for i := range s.Intents {
		next := &s.Intents[i]
		next.Options = api.RunOptions{Replace: options.Replace, SkipDryRun: options.SkipDryRun}
		if isNamed(next.Package) || next.Op == Remove && next.Reason != reasonDeleted {
			next.Options = options
		}
	}
}

// setWait stores a mode for each component that stays installed. The default is stored as none.
func setWait(spec *api.PackageSpec, variant *api.Variant, mode api.WaitMode) {
	if mode == api.WaitBeforeHooks {
		mode = ""
	}
	for _, component := range release.WithoutHooks(variant) {
		spec.EditOverride(spec.OverrideKey(variant, component), func(override *api.ComponentOverride) { override.Wait = mode })
	}
}

// setPrePull leaves no empty policy behind, which would count as a change.
func setPrePull(spec *api.PackageSpec, on bool) {
	if spec.PrePulls() == on {
		return
	}
	policy := *cmp.Or(spec.Upgrade, &api.UpgradePolicy{})
	policy.PrePull = on
	if spec.Upgrade = &policy; policy == (api.UpgradePolicy{}) {
		spec.Upgrade = nil
	}
}

// setNamespace puts every component into a namespace, and reports whether there is any.
func setNamespace(spec *api.PackageSpec, variant *api.Variant, namespace string) (found bool) {
	for i := range variant.Components {
		component := &variant.Components[i]
		if component.Install == nil {
			continue
		}
		found = true
		spec.EditOverride(spec.OverrideKey(variant, component), func(override *api.ComponentOverride) {
			if override.Namespace = namespace; namespace == component.Install.Namespace {
				override.Namespace = ""
			}
		})
	}
	return found
}
