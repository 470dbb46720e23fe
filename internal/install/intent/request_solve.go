package intent

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// reach finds a solution that the cluster can get to. A version that there is no upgrade path to is held back, unless the request insists on it.
func (d *demand) reach(ctx context.Context, removed []string) (_ reached, pruned []string, _ error) {
	way, err := attain(ctx, d.Input, func(in Input) (way reached, err error) {
		against := d.against(in.Catalog)
		if way.goal, pruned, err = against.solve(ctx, removed); err != nil || !slices.ContainsFunc(way.goal.Choices, restrictsUpgrades) {
			return way, err
		}
		// What is pruned runs until the last step.
		p, err := against.problem(nil)
		if err == nil {
			err = way.findRoute(ctx, withRecorded(in.Catalog, in.State, p), p)
		}
		if way.stuck != nil && slices.ContainsFunc(way.route.Stepping, d.insistsOn) {
			err = way.stuck
		}
		return way, err
	})
	if err == nil && way.stuck != nil {
		err = way.stuck
	}
	return way, pruned, err
}

func restrictsUpgrades(choice resolve.Choice) bool { return choice.UpgradeFrom != "" }

func (d *demand) insistsOn(name string) bool {
	return d.request.UpgradeAll == resolve.Keep && d.wants[name] != nil && d.wants[name].namesVersion()
}

// solve finds the packages that run afterwards, and orders the removal of those that are pruned.
func (d *demand) solve(ctx context.Context, removed []string) (solution *resolve.Solution, pruned []string, err error) {
	if !d.solves() {
		installed, err := running(d.State)
		staying := slices.DeleteFunc(installed, func(i resolve.Installed) bool { return slices.Contains(removed, i.Name) })
		return resolve.Graph(staying, d.State.ServedAPIs), nil, err
	}
	// A pruned package is left out, so that its replacement may conflict with it. It is put back if another one needs it.
	leftOut := maps.Clone(d.pruned)
	for {
		if solution, err = d.solveWithout(ctx, leftOut); err != nil {
			return nil, nil, err
		}
		before := len(leftOut)
		for _, name := range d.stillNeeded(solution, leftOut) {
			delete(leftOut, name)
		}
		if len(leftOut) == before {
			pruned, err = d.pruneOrder(leftOut)
			return solution, pruned, err
		}
	}
}

func (d *demand) solveWithout(ctx context.Context, leftOut map[string]bool) (*resolve.Solution, error) {
	p, err := d.problem(leftOut)
	if err != nil {
		return nil, err
	}
	return resolve.Solve(ctx, withRecorded(d.Catalog, d.State, p), p)
}

// problem describes each package by its newest revision, failed or not, because what that changed is still there.
func (d *demand) problem(leftOut map[string]bool) (resolve.Problem, error) {
	p := newProblem(d.State, d.handWritten)
	for _, name := range slices.Sorted(maps.Keys(p.invalidSources)) {
		if d.wants[name] != nil {
			return p.Problem, p.invalidSources[name]
		}
	}
	names := slices.Concat(d.State.Names(), slices.Collect(maps.Keys(d.wants)), d.request.Lock.names())
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if leftOut[name] {
			continue
		}
		record, asked := d.State.Record(name), d.wants[name]
		source := record.Running()
		if asked != nil && !record.Recorded(record.Latest()) && record.Source != nil && !d.keepsRollback(record) {
			source = record.Source
		}
		if source != nil && asked != nil && asked.Redefined != nil && (asked.manifest == nil || !d.keepsRollback(record)) {
			source = asked.Redefined
		}
		if source != nil {
			atHand := d.Catalog.AdHoc() || asked != nil && asked.Repository != ""
			if source.OwnChart() != nil {
				atHand = asked != nil
			}
			_, err := p.addInstalled(subject{
				record: record, source: source, variant: record.RunningVariant(), manifest: d.manifestOf(name), pruned: d.pruned[name],
				holdLifted: d.liftsHold(record), originAtHand: atHand, gated: d.sets[name].Gated,
			})
			if err != nil {
				return p.Problem, err
			}
		}
		if want, wanted := d.solverWant(record, source != nil); wanted {
			p.Wants = append(p.Wants, want)
		}
	}
	return p.Problem, nil
}

// solverWant tells the solver what is asked of a package: by a Package that has not run yet or by a
// manifest, then by the request, then by the lock file. It returns false if nothing is.
func (d *demand) solverWant(record *state.Record, runs bool) (resolve.Want, bool) {
	asked, locked := d.wants[record.Name], d.lockFor(record).find(record.Name)
	declared := d.manifestOf(record.Name)
	if declared == nil && !runs {
		declared = record.Package
	}
	want := resolve.Want{Name: record.Name}
	if declared != nil {
		want = wantOf(declared, !declared.IsDependency())
	}
	want.Dependency = asked == nil || record.Package != nil && record.Package.IsDependency() && (asked.Mode != resolve.Keep || d.onlyConfigures(asked))
	if asked != nil {
		if declared == nil && record.Package != nil && asked.Mode == resolve.Newest {
			want.Exact = declaredBuild(&record.Package.Spec)
		}
		if want.Mode = asked.Mode; asked.Constraint != "" || d.keepsRollback(record) {
			want.Exact = nil
		}
		if asked.manifest == nil || !d.keepsRollback(record) {
			want.Exact = cmp.Or(asked.Exact, want.Exact)
		}
		if asked.Constraint != "" {
			// Only a bare name keeps the installed version.
			want.Constraint, want.Mode = asked.Constraint, resolve.Newest
		}
		want.Variant = cmp.Or(asked.Variant, want.Variant)
		want.Repository = cmp.Or(asked.Repository, want.Repository)
	}
	if locked != nil {
		want.Exact = cmp.Or(want.Exact, &resolve.Exact{Version: locked.Version, Build: locked.Build, Platform: d.request.Lock.Partial})
		want.Variant = cmp.Or(want.Variant, locked.Variant)
	}
	return want, asked != nil || locked != nil || declared != nil
}
