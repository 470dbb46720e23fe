package intent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Step is one plan of an upgrade that takes several.
type Step []Move

// Move is what a step does to one package. From is "" for a package that it installs, and To for one that it removes.
type Move struct {
	Package string `json:"package"`
	From    string `json:"from"`
	To      string `json:"to"`
}

func stepsOf(observed *state.State, route *resolve.Route, removed []string) (steps []Step) {
	at := map[string]resolve.Candidate{}
	for _, record := range observed.Installed() {
		// Where a step has failed or was killed, it is made again.
		if good := record.LastGood(); good != nil && slices.Contains(route.Stepping, record.Name) {
			at[record.Name] = VersionOf(record.SourceOf(good))
		} else if running := record.Running(); running != nil {
			at[record.Name] = VersionOf(running)
		}
	}
	for _, solution := range route.Steps {
		var step Step
		for _, choice := range solution.Choices {
			if was, runs := at[choice.Name]; !runs || resolve.Compare(was, choice.Candidate) != 0 {
				step, at[choice.Name] = append(step, Move{Package: choice.Name, From: was.Version, To: choice.Version}), choice.Candidate
			}
		}
		steps = append(steps, step)
	}
	for _, name := range removed {
		steps[len(steps)-1] = append(steps[len(steps)-1], Move{Package: name, From: at[name].Version})
	}
	return steps
}

// forStep asks only for the versions of a step. Manifests and a lock are about where the request ends, which goal says.
func (d *demand) forStep(step Step, goal []Intent) *demand {
	only := *d
	only.step, only.goal = step, goal
	only.request.Manifests, only.request.Lock, only.request.Wait = nil, nil, ""
	only.wants, only.listed, only.pruned = map[string]*Want{}, nil, nil
	only.handWritten, only.others = handWrittenSources(d.State), Others{Repositories: d.others.Repositories}
	for _, move := range step {
		if move.From != "" {
			only.wants[move.Package] = &Want{Name: move.Package, Mode: resolve.Latest, Repository: d.boundTo(move.Package)}
		}
	}
	return &only
}

// configureStep gives a package that moves in a step the values and the policies that it is to end with, as the operator does.
func (d *demand) configureStep(target *Target) {
	name := target.Package.Name
	i := slices.IndexFunc(d.goal, func(final Intent) bool { return final.Package == name })
	if i < 0 {
		return
	}
	final := d.goal[i].Target
	target.FromPlatform = final.FromPlatform
	if slices.ContainsFunc(d.step, func(move Move) bool { return move.Package == name }) {
		spec := final.Package.Spec.DeepCopy()
		target.Package.Spec.Components, target.Package.Spec.Upgrade, target.Secrets = spec.Components, spec.Upgrade, final.Secrets
	}
}

// takeFirstStep has the operator apply the first step of a route. The next pass solves again, and finds the second.
func (s *storedSolution) takeFirstStep(way reached) {
	if way.stuck != nil {
		for _, name := range way.route.Involved {
			s.blocked[name] = status.WithReason(api.ReasonNoUpgradePath, way.stuck)
		}
		return
	}
	s.solution = way.route.Beside(way.goal, s.installed)
	for _, name := range way.route.Involved {
		goal, _ := way.goal.Choice(name)
		now, runs := s.solution.Choice(name)
		switch {
		case !runs:
			s.blocked[name] = status.WaitsFor(way.route.Stepping[0], false)
		case now.Digest != goal.Digest:
			s.waiting[name] = status.Waiting{
				Version: goal.Version, Build: goal.Build, Reason: api.ReasonStepping,
				Message: fmt.Sprintf("%s comes with a later step of the upgrade of %s", labelOf(goal.Candidate), strings.Join(way.route.Stepping, ", ")),
			}
		}
	}
	for _, installed := range s.installed {
		now, _ := s.solution.Choice(installed.Name)
		s.begun[installed.Name] = s.begun[installed.Name] && resolve.Compare(now.Candidate, installed.Candidate) > 0
	}
}

// withoutFailedSteps hides the versions that the operator has tried by itself, and does not try now.
func withoutFailedSteps(catalog offers, observed *state.State, installed []resolve.Installed) offers {
	catalog.hidden = map[string]func(resolve.Candidate) bool{}
	for _, runs := range installed {
		if a := attemptOf(observed.Record(runs.Name)); a.exhausted() || a.yieldsToEdit() {
			catalog.hidden[runs.Name] = func(c resolve.Candidate) bool { return a.covers(c, runs.Candidate) }
		}
	}
	return catalog
}
