package intent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// intents gives an intent to each package of a solution that the request affects. The warnings are
// about the values that the request sets.
func (d *demand) intents(ctx context.Context, solution *resolve.Solution) (intents []Intent, warnings []string, err error) {
	affected, err := d.affected(solution)
	if err != nil {
		return nil, nil, err
	}
	for _, choice := range solution.Choices {
		if !affected[choice.Name] {
			continue
		}
		target, aboutValues, err := d.target(ctx, choice)
		if err != nil {
			return nil, nil, err
		}
		d.configureStep(target)
		next, err := d.intent(ctx, choice, target)
		if err != nil {
			return nil, nil, err
		}
		intents, warnings = append(intents, next), append(warnings, aboutValues...)
	}
	return intents, warnings, nil
}

// affected names what was asked for, what has to move for it, and all that those wait for.
func (d *demand) affected(solution *resolve.Solution) (map[string]bool, error) {
	affected := map[string]bool{}
	if !d.solves() {
		for _, choice := range solution.Choices {
			affected[choice.Name] = passedValuesChange(d.State.Record(choice.Name), choice)
		}
		return affected, nil
	}
	before, err := Graph(d.State)
	if err != nil {
		return nil, err
	}
	was := map[string]resolve.Choice{}
	for _, choice := range before.Choices {
		was[choice.Name] = choice
	}
	settingsChange := d.State.Settings.ChangesReleases(d.State.Settings.With(d.request.Settings))
	for _, choice := range slices.Backward(solution.Choices) {
		name := choice.Name
		old, runs := was[name]
		moves := !runs || old.Digest != choice.Digest || old.Variant != choice.Variant || !api.EqualJSON(PassedValues(old), PassedValues(choice))
		named := d.wants[name] != nil || d.pruned[name]
		if affected[name] || moves || named || settingsChange && !d.State.Record(name).Terminating() {
			affected[name] = true
			for _, needed := range choice.After {
				affected[needed] = true
			}
		}
	}
	return affected, nil
}

// passedValuesChange compares with the newest revision and not with the graph, so that running an
// interrupted removal again finds what is left to do.
func passedValuesChange(record *state.Record, choice resolve.Choice) bool {
	latest := record.Latest()
	if latest == nil || latest.Spec.Snapshot == nil || record.Classify().RolledBack() || record.Terminating() {
		return false
	}
	return !api.EqualJSON(latest.Spec.Snapshot.Passed, PassedValues(choice))
}

// intent decides what is done about a target, and adjusts the target's hold to that.
func (d *demand) intent(ctx context.Context, choice resolve.Choice, target *Target) (Intent, error) {
	record, want := d.State.Record(choice.Name), d.wants[choice.Name]
	next := Intent{
		Package: choice.Name, Op: Apply, Record: record, Target: target, After: choice.After,
		Reason: d.reason(choice), HeldBack: choice.HeldBack, Alternatives: choice.Alternatives,
		Adoption: want != nil && want.TakeOver != nil, Incidental: !d.solves(), Locked: d.lockFor(record).find(choice.Name),
	}
	switch upstream, known := d.Upstream[record.Name]; {
	case want == nil || want.Mode == resolve.Keep:
	case upstream.Err != nil:
		next.Warnf("could not tell whether it has a newer version: %v", upstream.Err)
	case known && (upstream.Latest != "" || d.request.UpgradeAll == resolve.Keep):
		next.HeldBack = cmp.Or(upstream.Advice, next.HeldBack)
	case FromElsewhere(target.Source) && target.Source.OwnChart() == nil && !d.Catalog.AdHoc():
		next.HeldBack = fmt.Sprintf("it came from %s; give that as --repo or --bundle, or bind it with `kubepkg upgrade %s --repository NAME`",
			target.Source.Annotations[api.AnnotationOrigin], record.Name)
	}
	if choice.Broken != "" {
		next.Warnf("%s", choice.Broken)
	}
	switch {
	case target.Package.Spec.Suspend:
		d.leave(&next, target.Source)
		next.Warnf("it is suspended, so its releases stay as they are")
	case onlyVersionKnown(record, target.Source), d.staysRolledBack(record, choice, target):
		d.leave(&next, cmp.Or(record.Source, target.Source))
		if want == nil || want.Values == nil && want.manifest == nil && d.request.Wait == "" && d.request.PrePull == nil {
			target.Package.Spec = record.Package.Spec
		}
		if record.Held() != "" {
			next.HeldBack = fmt.Sprintf("a rollback holds it; `kubepkg upgrade %s` lifts the hold", record.Name)
		}
		return next, nil
	}
	if want != nil && want.namesVersion() {
		// A person asks now, so the operator's count of its own tries ends.
		delete(target.Package.Annotations, api.AnnotationAutoUpgrade)
	}
	if want == nil && d.solves() && d.step == nil && next.retriesAbandoned() {
		return next, hint.With(fmt.Errorf("%s was last tried at %s, and its Package now asks for %s", record.Name, choice.Version, target.Package.Spec.Version),
			"run `kubepkg install %s` first", record.Name)
	}
	next.allowDowngrade()
	if err := d.updateHold(&next); err != nil || !d.solves() || d.Offline {
		return next, err
	}
	return next, notePassedOver(ctx, d.Catalog, record, target)
}

// retriesAbandoned reports whether the intent takes up a version that never succeeded, and that the Package no longer
// allows. The solver moves only the packages that are asked for, while the operator would apply the Package's version.
func (i *Intent) retriesAbandoned() bool {
	standing, pkg := i.Record.Classify(), i.Target.Package
	return i.Op == Apply && (standing == state.Applying || standing == state.Failed) && i.Record.Held() == "" && !pkg.IsHeld() &&
		!resolve.Admits(pkg.Spec.Version, i.Target.Source.Spec.VersionOrUnversioned())
}

// leave keeps a package's releases as they are. Its source is stored as given, unless a manifest has another.
func (d *demand) leave(next *Intent, source *api.PackageSource) {
	next.Op, next.Target.Source = Leave, source
	if d.listed[next.Package] {
		next.Target.Source, next.Target.OwnsSource = d.handWritten[next.Package], true
	}
	if diverged := status.Diverged(next.Record); diverged != nil {
		next.Warnf("%s", status.InOneLine(diverged.Message))
	}
}

func (d *demand) reason(choice resolve.Choice) string {
	switch {
	case !d.solves():
		return "the values passed to it change"
	case d.step != nil && d.wants[choice.Name] != nil:
		return "a step on the way"
	case choice.Wanted, len(choice.RequiredBy) == 0 && d.wants[choice.Name] != nil:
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
