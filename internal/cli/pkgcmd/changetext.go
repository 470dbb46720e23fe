package pkgcmd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// reconfigurations says what a change does that its versions do not tell.
func (p planPrinter) reconfigurations(c changeView) []string {
	var lines, added, dropped, adopted []string
	drops := slices.Clone(c.change.Drops)
	for _, step := range c.change.Steps {
		moved := slices.IndexFunc(drops, func(drop claims.Drop) bool { return drop.Component == step.Name() })
		switch {
		case step.Current != nil && step.Current.Package != c.Package && step.Current.Status != release.Uninstalled:
			adopted = append(adopted, step.Spec.Ref.String())
		case step.Unchanged || c.Action == plan.Install:
		case step.Current != nil && step.Current.Status != release.Uninstalled:
		case moved >= 0:
			lines = append(lines, fmt.Sprintf("moves its release: uninstalls %s, and installs %s", drops[moved], step.Spec.Ref))
			drops = slices.Delete(drops, moved, moved+1)
		default:
			added = append(added, step.Name())
		}
	}
	for _, drop := range drops {
		dropped = append(dropped, drop.String())
	}
	for i, names := range [][]string{adopted, added, dropped} {
		if len(names) > 0 {
			lines = append(lines, []string{"takes over the release ", "adds ", "uninstalls "}[i]+strings.Join(names, ", "))
		}
	}
	for _, cause := range c.change.Causes {
		lines = append(lines, strings.TrimSuffix(cause.What+" "+cause.Component+": "+p.some(cause.Keys), ": "))
	}
	stored, wanted := c.change.Record.Package, c.change.Target.Package
	if stored == nil || c.change.Restores != nil {
		return lines
	}
	lines = append(lines, chartChanges(c.change.Record.Running(), c.change.Source())...)
	if stored.Spec.Version != wanted.Spec.Version && (!wanted.IsDependency() || c.Action == plan.Reconfigure) {
		lines = append(lines, fmt.Sprintf("constraint %s → %s", cmp.Or(stored.Spec.Version, "none"), cmp.Or(wanted.Spec.Version, "none")))
	}
	for _, step := range c.change.Steps {
		variant := c.change.Source().Spec.Variant(c.Variant)
		if was := stored.Spec.Override(variant, &step.Spec.Component).Patches; !api.EqualJSON(was, step.Spec.Patches) {
			lines = append(lines, fmt.Sprintf("new patches for %s (%d → %d)", step.Name(), len(was), len(step.Spec.Patches)))
		}
		if was, now := stored.Spec.Override(variant, &step.Spec.Component).UpgradeCRDs, wanted.Spec.Override(variant, &step.Spec.Component).UpgradeCRDs; was != now {
			lines = append(lines, fmt.Sprintf("upgradeCRDs of %s %s → %s", step.Name(), cmp.Or(was, "unset"), cmp.Or(now, "unset")))
		}
		if was := stored.Spec.Override(variant, &step.Spec.Component).Wait; was != step.Spec.Wait {
			lines = append(lines, fmt.Sprintf("wait of %s %s → %s", step.Name(), waitWords[cmp.Or(was, api.WaitBeforeHooks)], waitWords[cmp.Or(step.Spec.Wait, api.WaitBeforeHooks)]))
		}
	}
	if was, now := strings.Join(stored.Spec.Needs, ", "), strings.Join(wanted.Spec.Needs, ", "); was != now {
		lines = append(lines, fmt.Sprintf("needs %s → %s", cmp.Or(was, "nothing more"), cmp.Or(now, "nothing more")))
	}
	if stored.IsDependency() != wanted.IsDependency() {
		lines = append(lines, map[bool]string{true: "becomes a dependency", false: "is no longer only a dependency"}[wanted.IsDependency()])
	}
	if (stored.Hold() == nil) != (wanted.Hold() == nil) {
		lines = append(lines, map[bool]string{true: "lifts its hold", false: "holds it at this version"}[wanted.Hold() == nil])
	}
	if c.change.UndoesRollback() {
		lines = append(lines, "undoes the rollback")
	}
	lines = append(lines, fieldChanges(&stored.Spec, &wanted.Spec)...)
	if len(lines) == 0 && c.Action == plan.Reconfigure && slices.ContainsFunc(c.change.Steps, func(step *plan.Step) bool { return !step.Unchanged }) {
		if c.change.RunsWith().Rerender {
			return []string{"renders and applies its releases again, as --rerender asks"}
		}
		return []string{"applies its releases again, for a setting of the cluster or of its source; --diff shows the effect"}
	}
	return lines
}

// fieldChanges names the fields of a Package that are set or dropped, and that no other line tells of.
func fieldChanges(was, now *api.PackageSpec) (lines []string) {
	fieldsOf := func(spec api.PackageSpec) map[string]string {
		spec.Version, spec.Variant, spec.Components, spec.Needs = "", "", nil, nil
		text, _ := json.Marshal(spec) // It was read from JSON.
		fields := map[string]string{}
		flatten(fields, "", text)
		return fields
	}
	before, after := fieldsOf(*was), fieldsOf(*now)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name] == "" {
			lines = append(lines, "drops "+name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if before[name] != after[name] {
			lines = append(lines, fmt.Sprintf("sets %s to %s", name, after[name]))
		}
	}
	return lines
}

// flatten adds each field that is no object to leaves, under its dotted path.
func flatten(leaves map[string]string, path string, value json.RawMessage) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) != nil {
		leaves[path] = string(value)
	}
	for name, field := range fields {
		flatten(leaves, strings.TrimPrefix(path+"."+name, "."), field)
	}
}

// chartChanges says what is new about a package that is made of a chart, apart from its version.
func chartChanges(was, now *api.PackageSource) (lines []string) {
	if was == nil || now.OwnChart() == nil {
		return nil
	}
	if was.OwnChart() == nil {
		return []string{"is installed from a plain chart from now on"}
	}
	needs := func(source *api.PackageSource) string {
		var all []string
		for _, need := range source.Spec.Variants[0].Requires {
			if !need.Optional {
				all = append(all, strings.TrimSpace(need.Package+need.Capability+" "+need.Version))
			}
		}
		return cmp.Or(strings.Join(all, ", "), "nothing")
	}
	for _, aspect := range [][3]string{
		{"origin", was.ChartLocation(), now.ChartLocation()},
		{"needs", needs(was), needs(now)},
		{"rollback-safe", fmt.Sprint(was.Spec.RollbackSafe()), fmt.Sprint(now.Spec.RollbackSafe())},
		{"signed", fmt.Sprint(!was.IsUnsigned()), fmt.Sprint(!now.IsUnsigned())},
	} {
		if aspect[1] != aspect[2] {
			lines = append(lines, fmt.Sprintf("%s %s → %s", aspect[0], aspect[1], aspect[2]))
		}
	}
	if was.Spec.Version == now.Spec.Version && was.OwnChart().Digest != now.OwnChart().Digest {
		lines = append(lines, "new content")
	}
	before, _ := was.ChartTrust()
	after, _ := now.ChartTrust()
	for _, dependency := range slices.Sorted(maps.Keys(after.Dependencies)) {
		if before.Dependencies[dependency] != after.Dependencies[dependency] {
			lines = append(lines, "takes the dependency "+dependency)
		}
	}
	return lines
}
