package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/intent"
)

// checkOptions refuses the flags that a backend cannot honour, because another controller writes its releases.
func (c *Change) checkOptions(traits backend.Traits) error {
	if !traits.Delegates || c.Op == intent.Remove || c.Op == intent.Leave {
		return nil
	}
	refuse := func(flag, instead string) error {
		return hint.With(fmt.Errorf("%s does not work under the %s backend, whose controller writes the release", flag, traits.Name), "%s", instead)
	}
	switch options := c.RunsWith(); {
	case options.NoHooks:
		return refuse("--no-hooks", "switch the hook off through the chart's values")
	case options.Rerender:
		return refuse("--rerender", "run `flux reconcile helmrelease NAME --force`")
	case options.Wait != "":
		return refuse("--wait on a rollback", "leave it out: the revision comes back with the wait that it had")
	}
	return nil
}

// NeedsSchema is the oldest CRD schema whose operator would apply the change as it was planned.
func (c *Change) NeedsSchema() int {
	asksMore := c.RunsWith() != api.RunOptions{} || len(c.Doubts) > 0
	for _, step := range c.Steps {
		asksMore = asksMore || step.Spec.Wait != ""
	}
	switch {
	case c.Action != Keep && c.Target != nil && needsSchema5(&c.Target.Package.Spec):
		return 5
	case c.Action != Keep && c.Target != nil && needsSchema4(c.Target):
		return 4
	case asksMore && c.Action != Keep:
		return 3
	case c.spares():
		return 2
	}
	return 1
}

func needsSchema4(target *intent.Target) bool {
	if target.Source.OwnChart().IsStored() || len(target.Package.Spec.Needs) > 0 {
		return true
	}
	for _, override := range target.Package.Spec.Components {
		setsOneValue := slices.ContainsFunc(override.ValuesFrom, func(ref api.ValuesReference) bool { return ref.TargetPath != "" })
		if setsOneValue || len(override.Patches)+len(override.IgnoreDrift) > 0 {
			return true
		}
	}
	return false
}

func needsSchema5(spec *api.PackageSpec) bool {
	upgrade := cmp.Or(spec.Upgrade, &api.UpgradePolicy{})
	return spec.Build != nil || upgrade.Mode != "" || upgrade.Window != nil || upgrade.MaxAttempts != nil || upgrade.PrePull
}
