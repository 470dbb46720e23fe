package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// PinsFor gives the builds that a cluster with these Packages is to run, as far as the change knows them. It has
// none if an override gives the cluster another version than the canary ran, since the dependencies may then differ too.
func (d *Desired) PinsFor(packages map[string]api.PackageSpec) []api.Pin {
	pins := d.Course.Pins
	if len(pins) == 0 {
		pins = d.Course.Upgrades
	}
	contradicts := func(pin api.Pin) bool {
		spec, own := packages[pin.Name]
		return own && (!resolve.Admits(spec.Version, pin.Version) || spec.Build != nil && *spec.Build != pin.Build)
	}
	if !d.gated || slices.ContainsFunc(pins, contradicts) {
		return nil
	}
	return pins
}

// annotationFor is the api.AnnotationPackageSetPins of one of the set's Packages, or "" if it has none.
func (d *Desired) annotationFor(name string, pins []api.Pin) string {
	if !d.gated && !d.Course.Forced {
		return ""
	}
	own := slices.DeleteFunc(slices.Clone(pins), func(pin api.Pin) bool {
		_, listed := d.Packages[pin.Name]
		return listed && pin.Name != name
	})
	return api.AnnotationText(api.Pins{Gated: d.gated, AllowDowngrade: d.Course.Forced, Packages: own})
}

func (v View) after(name string) []string {
	if pkg := v.Packages[name]; pkg != nil {
		return slices.Sorted(maps.Keys(pkg.Status.Dependencies))
	}
	return nil
}

// runs is nil for a package that has no version, and on a member whose operator is too old to obey pins.
func runs(pkg *api.Package) *api.Pin {
	if pkg == nil || pkg.Status.Build == nil || pkg.Status.Version == api.UnversionedVersion {
		return nil
	}
	return &api.Pin{Name: pkg.Name, Version: pkg.Status.Version, Build: *pkg.Status.Build}
}

// observeRunning looks at what the set's Packages and their dependencies run, and how well.
func (d *Desired) observeRunning(o *Observation, cluster *api.Cluster, view View, names []string) {
	rules := intent.SetRules(view.Packages, view.after)
	var earlier map[string]api.PackageSpec
	if d.fallback != nil {
		earlier = d.fallback.PackagesFor(cluster.Labels)
	}
	for _, name := range intent.WithDependencies(view.Packages, view.after, names...) {
		pkg := view.Packages[name]
		if pkg == nil {
			continue
		}
		if _, own := d.Packages[name]; !own {
			o.takeReadiness("Package", pkg, pkg.Status.Conditions)
		} else if meta.IsStatusConditionFalse(pkg.Status.Conditions, api.ConditionHealthy) && !slices.Contains(o.NotReady, name) {
			o.NotReady = append(o.NotReady, name)
		}
		o.takeHealth(pkg)
		if running := runs(pkg); running != nil {
			o.Runs = append(o.Runs, *running)
			if pin := rules[name].Pin; pin != nil && intent.ComparePins(*running, *pin) != 0 {
				held := cmp.Or(meta.FindStatusCondition(pkg.Status.Conditions, api.ConditionHeldBack), &metav1.Condition{})
				note := o.notReady
				if refusesPin(pkg) {
					note = o.fail
				}
				note("Package", name, strings.TrimSuffix(fmt.Sprintf("it runs %s, and is to run %s; %s", running.Label(), pin.Label(), held.Message), "; "))
			}
			if offered := (api.Pin{Name: name, Version: pkg.Status.AvailableVersion, Build: pkg.Status.AvailableBuild}); rules[name].Gated && awaitsRollout(pkg) {
				o.Available = append(o.Available, offered)
			}
		}
		if version := d.fallback.unsafeToLeave(pkg, earlier); version != "" {
			o.Unsafe = append(o.Unsafe, name+" "+version)
		}
	}
	o.Runs = overlaid(o.Runs)
}

// awaitsRollout tells an upgrade that the member would take from that of an own chart, which nobody has signed for.
func awaitsRollout(pkg *api.Package) bool {
	held := meta.FindStatusCondition(pkg.Status.Conditions, api.ConditionHeldBack)
	return held != nil && (held.Reason == api.ReasonAwaitingRollout || refusesPin(pkg)) && pkg.Status.AvailableVersion != ""
}

// refusesPin reports whether a member stays where it is, since the build that it is to run is withdrawn or has failed too often.
func refusesPin(pkg *api.Package) bool {
	held := meta.FindStatusCondition(pkg.Status.Conditions, api.ConditionHeldBack)
	return held != nil && (held.Reason == api.ReasonAttemptsExhausted || held.Reason == api.ReasonWithdrawn)
}

// unsafeToLeave names a version that is not rollback-safe, and that a return to this change would undo in a package. It is
// "" if there is none, or no such change. specs are this change's on that cluster.
func (d *Desired) unsafeToLeave(pkg *api.Package, specs map[string]api.PackageSpec) string {
	if d == nil {
		return ""
	}
	pin, spec := PinOf(d.PinsFor(specs), pkg.Name), specs[pkg.Name]
	for _, entry := range pkg.Status.History {
		undone := !resolve.Admits(spec.Version, entry.Version)
		if pin != nil {
			undone = intent.ComparePins(api.Pin{Version: entry.Version, Build: pin.Build}, *pin) > 0
		}
		switch {
		case undone && !entry.RollbackSafe:
			return entry.Version
		case !undone && (entry.Phase == api.PhaseApplied || entry.Phase == api.PhaseSuperseded):
			return ""
		}
	}
	return ""
}

// isBehind reports whether a member runs any package in an older build than its pin, and isAhead the opposite.
func isBehind(running, pins []api.Pin) bool { return anyCompares(running, pins, -1) }
func isAhead(running, pins []api.Pin) bool  { return anyCompares(running, pins, 1) }

func anyCompares(running, pins []api.Pin, order int) bool {
	return slices.ContainsFunc(running, func(own api.Pin) bool {
		pin := PinOf(pins, own.Name)
		return pin != nil && intent.ComparePins(own, *pin) == order
	})
}

// hasAnswered reports whether a member has begun on the change. Until then, what is wrong there is the last change's doing.
func (d *Desired) hasAnswered(view View, names []string) bool {
	rules := intent.SetRules(view.Packages, view.after)
	// A refusal names the build, and so cannot be taken for that of an earlier change.
	for name, rule := range rules {
		if pkg := view.Packages[name]; pkg != nil && rule.Pin != nil && refusesPin(pkg) &&
			strings.HasPrefix(meta.FindStatusCondition(pkg.Status.Conditions, api.ConditionHeldBack).Message, rule.Pin.Label()+" ") {
			return true
		}
	}
	return !slices.ContainsFunc(intent.WithDependencies(view.Packages, view.after, names...), func(name string) bool {
		pkg := view.Packages[name]
		if pkg == nil {
			return false
		}
		ready := meta.FindStatusCondition(pkg.Status.Conditions, api.ConditionReady)
		if _, own := d.Packages[name]; own && pkg.Annotations[api.AnnotationPackageSetChange] != d.Change {
			return true
		}
		if ready != nil && ready.ObservedGeneration != 0 && ready.ObservedGeneration != pkg.Generation {
			return true
		}
		// Pins raise no generation, so the history tells whether they were tried.
		pin, running := rules[name].Pin, runs(pkg)
		if pin == nil || running == nil || len(pkg.Status.History) == 0 {
			return false
		}
		newest := pkg.Status.History[0]
		tried := slices.ContainsFunc(pkg.Status.History[:min(2, len(pkg.Status.History))], func(entry api.HistoryEntry) bool {
			return entry.Version == pin.Version && entry.Phase == api.PhaseFailed
		})
		arrived := intent.ComparePins(*running, *pin) == 0 && newest.Version == pin.Version && ready != nil && ready.Reason != api.ReasonUpgradeRolledBack
		return !tried && !arrived
	})
}
