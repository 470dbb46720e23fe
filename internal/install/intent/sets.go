package intent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// SetRule is what the PackageSets of a hub say about one package of a member.
type SetRule struct {
	// Set names the set, or one of them.
	Set string
	// Gated says that the package takes no upgrade by itself.
	Gated          bool
	AllowDowngrade bool
	// Pin is nil if any build will do.
	Pin *api.Pin
}

// exact is nil if there is no pin.
func (r SetRule) exact() *resolve.Exact {
	if r.Pin == nil {
		return nil
	}
	return &resolve.Exact{Version: r.Pin.Version, Build: r.Pin.Build, Set: r.Set}
}

// pinsBelow reports whether the set goes back from a version, which waits for no approval and no window.
func (r SetRule) pinsBelow(version resolve.Candidate) bool {
	return r.Pin != nil && ComparePins(*r.Pin, api.Pin{Version: version.Version, Build: version.Build}) < 0
}

// SetRules covers the Packages that have a set's pins, and their dependencies, installed or not. A Package
// that the member has in its own right is left alone. Of two sets that pin one dependency, the newer pin holds.
// after names the packages that one comes after.
func SetRules(packages map[string]*api.Package, after func(name string) []string) map[string]SetRule {
	rules := map[string]SetRule{}
	for _, name := range sortedNames(packages) {
		owned := packages[name]
		pins := owned.Pins()
		if pins == nil {
			continue
		}
		covered := WithDependencies(packages, after, name)
		for _, member := range covered {
			rule := rules[member]
			rules[member] = SetRule{Set: owned.Set(), Gated: rule.Gated || pins.Gated, AllowDowngrade: rule.AllowDowngrade || pins.AllowDowngrade, Pin: rule.Pin}
		}
		for _, pin := range pins.Packages {
			toCome := packages[pin.Name] == nil && owned.Spec.InstallRequirements
			rule := rules[pin.Name]
			if (toCome || slices.Contains(covered, pin.Name)) && (rule.Pin == nil || ComparePins(pin, *rule.Pin) > 0) {
				rule.Set, rule.Pin = owned.Set(), &pin
				rules[pin.Name] = rule
			}
		}
	}
	return rules
}

// WithDependencies lists packages, and after them all that are installed only for those.
func WithDependencies(packages map[string]*api.Package, after func(name string) []string, names ...string) []string {
	names = slices.Clone(names)
	for i := 0; i < len(names); i++ {
		for _, needed := range after(names[i]) {
			if pkg := packages[needed]; pkg != nil && pkg.IsDependency() && !slices.Contains(names, needed) {
				names = append(names, needed)
			}
		}
	}
	return names
}

// ComparePins orders pins by version and then by build.
func ComparePins(a, b api.Pin) int {
	return resolve.Compare(resolve.Candidate{Version: a.Version, Build: a.Build}, resolve.Candidate{Version: b.Version, Build: b.Build})
}

func sortedNames(packages map[string]*api.Package) []string {
	return slices.Sorted(maps.Keys(packages))
}

// edges gives a State as SetRules takes it. The graph is worked out only if it is asked for.
func edges(observed *state.State) (packages map[string]*api.Package, after func(string) []string) {
	packages = map[string]*api.Package{}
	for _, record := range observed.Installed() {
		packages[record.Name] = record.Package
	}
	all := sync.OnceValue(func() map[string][]string {
		after := map[string][]string{}
		// What cannot be described is reported with its own package.
		if graph, err := Graph(observed); err == nil {
			for _, choice := range graph.Choices {
				after[choice.Name] = choice.After
			}
		}
		return after
	})
	return packages, func(name string) []string { return all()[name] }
}

// ownedError refuses a request that the hub would undo. owned is false for a dependency of the set's Packages.
func ownedError(name, set string, owned bool) error {
	if !owned {
		return hint.With(fmt.Errorf("%s is installed for the PackageSet %s, which decides its version", name, set), "change the set on its hub")
	}
	return hint.With(fmt.Errorf("%s belongs to the PackageSet %s, whose hub would undo this", name, set),
		"change the set on its hub; if this cluster has left the fleet, free the package with `kubectl label package %s %s-`", name, api.LabelPackageSet)
}

// checkSets refuses a request that would change or remove what a set owns.
func (d *demand) checkSets(intents []Intent) error {
	for _, next := range intents {
		stored := next.Record.Package
		if stored == nil || stored.Set() == "" || next.Record.Terminating() {
			continue
		}
		if next.Op == Remove || !api.EqualJSON(&stored.Spec, &next.Target.Package.Spec) {
			return ownedError(next.Package, stored.Set(), true)
		}
	}
	return nil
}

// refusePins takes away the pins that would upgrade the packages of a set, if one of those is withdrawn or has used up its
// attempts. The packages then rest on what they run. It returns why, for each pin that is at fault.
func refusePins(ctx context.Context, in Input, paces map[string]pace) map[string]status.Waiting {
	refusals, refusing := map[string]status.Waiting{}, map[string]bool{}
	for name, pace := range paces {
		record := in.State.Record(name)
		if !pace.set.upgrades(record) {
			continue
		}
		pinned := resolve.Candidate{Version: pace.set.Pin.Version, Build: pace.set.Pin.Build}
		offer, _ := in.Catalog.Versions(ctx, name, record.Package.Spec.Repository) // The solver reports a repository that is down.
		at := slices.IndexFunc(offer.Candidates, func(c resolve.Candidate) bool { return resolve.Compare(c, pinned) == 0 })
		switch a := attemptOf(record); {
		case at >= 0 && offer.Candidates[at].Withdrawn != "":
			refusals[name] = status.Waiting{Reason: api.ReasonWithdrawn, Message: labelOf(pinned) + " is withdrawn: " + offer.Candidates[at].Withdrawn}
		case a.exhausted() && resolve.Compare(a.version(), pinned) == 0:
			refusals[name] = status.Waiting{Reason: api.ReasonAttemptsExhausted, Message: labelOf(pinned) + " has failed as often as upgrade.maxAttempts allows"}
		default:
			continue
		}
		refusing[pace.set.Set] = true
	}
	for name, pace := range paces {
		if record := in.State.Record(name); refusing[pace.set.Set] && (record.Package == nil || pace.set.upgrades(record)) {
			pace.set.Pin = nil
			paces[name] = pace
		}
	}
	return refusals
}

// upgrades reports whether nothing but the pin asks a package to leave its last good version for a newer one.
func (r SetRule) upgrades(record *state.Record) bool {
	if r.Pin == nil || record.Package == nil || record.LastGood() == nil {
		return false
	}
	good := VersionOf(record.SourceOf(record.LastGood()))
	return ComparePins(*r.Pin, api.Pin{Version: good.Version, Build: good.Build}) > 0 && admits(wantOf(record.Package, !record.Package.IsDependency()), good)
}
