package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// findSteps finds a change's steps and drops, and whether each step has anything to do.
func (b *builder) findSteps(ctx context.Context, change *Change) {
	record, using := change.Record, b.plan.Backend.Traits().Name
	if latest := record.Latest(); latest != nil && change.Op != intent.Leave && cmp.Or(latest.Spec.Backend, using) != using {
		change.fail(hint.With(fmt.Errorf("the %s backend installed it, and the %s backend will not touch it", latest.Spec.Backend, using),
			"use --backend %s", latest.Spec.Backend))
		return
	}
	if err := cmp.Or(record.CheckRead(), b.review.checkSecrets(change), change.checkOptions(b.plan.Backend.Traits())); err != nil {
		change.fail(err)
		return
	}
	// A secret that runs now, or that comes back, can turn up in a message even if the new values do not have it.
	if record.UsesSecrets() || change.Op != intent.Apply && b.plan.Settings.ValuesSecret != "" {
		observe.Secrets(ctx, b.values, record, record.Latest(), record.LastGood(), change.Restores)
	}
	switch change.Op {
	case intent.Remove:
		change.Drops = claims.DropsOf(&change.Intent, nil)
		if err := change.CheckDisposal(); err != nil {
			change.fail(err)
		}
	case intent.Restore:
		if change.layOutRestore(b.plan.State); len(change.Problems) > 0 {
			return
		}
		err := b.checkRecordsAreOriginal(ctx, change)
		if err != nil {
			change.fail(err)
			return
		}
		input := claims.RollbackInput{Record: record, Target: change.Restores, Releases: record.Releases, Get: b.plan.Backend.Get}
		if b.relocateRestored(change); change.RestoredImages != nil {
			input.Rewrites = func(running release.Summary) bool { return b.wouldRewrite(ctx, running.Ref, *change.RestoredImages) }
		}
		if change.Rollback, err = claims.PlanRollback(ctx, input); err != nil {
			change.fail(err)
			return
		}
		change.rewriteRestored()
	case intent.Apply:
		if err := change.layOut(b.plan.State); err != nil {
			change.fail(err)
			return
		}
		for _, secret := range change.Target.Secrets {
			b.values.Assume(secret.Namespace, secret.Name, secret.Document)
		}
		allUnchanged := true
		for _, step := range change.AllSteps() {
			if err := b.fill(ctx, change, step); err != nil {
				change.fail(change.InComponent(step.Name(), err))
			}
			allUnchanged = allUnchanged && step.Unchanged
		}
		change.UpToDate = allUnchanged && len(change.Problems)+len(change.Drops) == 0 && change.RevisionUpToDate()
		if len(change.Problems) > 0 {
			return
		}
		if err := cmp.Or(b.checkSigned(change), b.findLocalContent(ctx, change)); err != nil {
			change.fail(err)
		}
	}
}

// layOut turns a change's target into steps, and finds the releases that are left over.
func (c *Change) layOut(observed *state.State) error {
	source, pkg := &c.Target.Source.Spec, &c.Target.Package.Spec
	if err := errors.Join(pkg.Validate(), source.Validate()); err != nil {
		return err
	}
	variant := source.Variant(c.Target.Variant)
	if variant == nil {
		return status.WithReason(api.ReasonVariantNotFound, fmt.Errorf("version %s has no variant %s", source.VersionOrUnversioned(), c.Target.Variant))
	}
	ordered, err := variant.OrderedComponents()
	if err != nil {
		return err
	}
	c.warn(strayKeys(c.Target, variant))
	var wanted []release.Ref
	for _, component := range ordered {
		spec, enabled := release.SpecOf(c.Package, source, pkg, variant, component)
		if !enabled || component.IsHook() && (!c.ChangesVersion() || c.RunsWith().NoHooks) {
			continue
		}
		if c.Target.Source.OwnChart() != nil {
			spec.Argument = c.Target.ChartArgument()
		}
		step := &Step{Spec: spec, override: pkg.Override(variant, component)}
		if step.Rules, err = health.Compile(spec.Component.Install); err != nil {
			return fmt.Errorf("component %s: %w", component.Name, err)
		}
		if current, exists := observed.Releases[spec.Ref]; exists {
			step.Current = &current
		} else if i := slices.IndexFunc(c.Record.Strays, func(stray release.Summary) bool { return stray.Ref == spec.Ref }); i >= 0 {
			step.Current = &c.Record.Strays[i]
		}
		if component.IsHook() && spec.Wait == api.WaitNever {
			return hint.With(fmt.Errorf("component %s must end before the upgrade begins, so it cannot have wait: Never", component.Name),
				"unset that field in the Package, or skip the component with --no-hooks")
		}
		if component.IsHook() {
			c.Hooks = append(c.Hooks, step)
		} else {
			c.Steps = append(c.Steps, step)
		}
		wanted = append(wanted, spec.Ref)
	}
	c.Drops = claims.DropsOf(&c.Intent, wanted)
	return nil
}

// strayKeys warns of the overrides and the passed values that are for no component of the variant.
func strayKeys(target *intent.Target, variant *api.Variant) (warnings []string) {
	pkg := &target.Package.Spec
	var keys, names []string
	for i := range variant.Components {
		keys = append(keys, pkg.OverrideKey(variant, &variant.Components[i]))
		names = append(names, variant.Components[i].Name)
	}
	advice := func(key string) string {
		if len(names) == 0 {
			return "it has none"
		}
		return cmp.Or(hint.DidYouMean(key, names), "it has "+strings.Join(names, ", "))
	}
	for _, key := range slices.Sorted(maps.Keys(pkg.Components)) {
		if !slices.Contains(keys, key) {
			warnings = append(warnings, fmt.Sprintf("spec.components.%s in its Package matches no component and has no effect; %s", key, advice(key)))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(target.Passed)) {
		if !slices.Contains(names, key) {
			warnings = append(warnings, fmt.Sprintf("the values passed to its component %s have no effect; %s", key, advice(key)))
		}
	}
	return warnings
}
