package platform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

// pinOf returns nil if the lock has nothing that counts for an entry.
func (p *Platform) pinOf(e *file.Entry) *file.Pin {
	if pin := p.Pins[e.Object.Name]; pin.Fits(e) && !p.UpgradeAll && !slices.Contains(p.Upgrade, e.Object.Name) {
		return &pin
	}
	return nil
}

// lockedOf leaves the variant to the file and to what requires the package.
func lockedOf(name string, pin file.Pin) *intent.Locked {
	return &intent.Locked{Name: name, Version: pin.Version, Build: pin.Build, Digest: pin.Digest, Charts: pin.Charts}
}

// dependencyLock has the pins of the packages that the file does not have. One that somebody else has installed is theirs.
func (p *Platform) dependencyLock(observed *state.State) *intent.Lock {
	lock := &intent.Lock{Partial: true}
	for _, name := range slices.Sorted(maps.Keys(p.Pins)) {
		pin := p.Pins[name]
		if pin.Dependency && !p.freed && p.Entries[name] == nil && !slices.Contains(p.Upgrade, name) && p.Manifests().Holds(observed.Record(name)) {
			lock.Packages = append(lock.Packages, *lockedOf(name, pin))
		}
	}
	return lock
}

// Solution gives the pins of the platform's packages in a plan.
func (p *Platform) Solution(planned *plan.Plan) file.Pins {
	pins := file.Pins{}
	for _, next := range planned.Solved() {
		name, e, source := next.Package, p.Entries[next.Package], next.Source()
		switch was, isLocked := p.Pins[name]; {
		case p.own[name] != nil:
			at := p.own[name].at
			pin := file.Pin{Chart: artifact.Redact(e.Chart), Path: e.Path, Digest: at.chart.Digest}
			if at.version != "" {
				pin.Version = at.chart.Version
			}
			pins[name] = pin
		case e != nil && !p.selected[name], source.OwnChart() != nil, e == nil && !p.Manifests().Holds(next.Record):
		case next.Op == intent.Leave && isLocked:
			// A rollback or a suspension is no new solution.
			pins[name] = was
		default:
			pins[name] = pinOfSource(source, next.Variant(), e == nil)
		}
	}
	return pins
}

func pinOfSource(source *api.PackageSource, variant string, isDependency bool) file.Pin {
	spec := &source.Spec
	pin := file.Pin{Version: spec.Version, Build: spec.Build, Digest: state.Fingerprint(spec), Dependency: isDependency}
	if variant != api.DefaultVariant {
		pin.Variant = variant
	}
	if runs := spec.Variant(variant); runs != nil {
		for _, component := range runs.Components {
			if chart := component.Chart; chart != nil && chart.Digest != "" {
				pin.Charts = labels.Merge(pin.Charts, labels.Set{component.Name: chart.Digest})
			}
		}
	}
	return pin
}

// Missing names the packages of a plan that the lock does not have as they are there.
func (p *Platform) Missing(planned *plan.Plan) []string {
	solution := p.Solution(planned)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(solution)), func(name string) bool { return api.EqualJSON(solution[name], p.Pins[name]) })
}

// Completed are the lock's pins with what is missing from them. Those of dependencies stay, since another cluster may need them.
func (p *Platform) Completed(planned *plan.Plan) file.Pins {
	pins := file.Pins{}
	for name, pin := range p.Pins {
		if pin.Dependency || p.Entries[name] != nil {
			pins[name] = pin
		}
	}
	maps.Copy(pins, p.Solution(planned))
	return pins
}

func (p *Platform) checkLocked(missing []string) error {
	if !p.Locked || len(missing) == 0 {
		return nil
	}
	return hint.With(fmt.Errorf("--locked: the lock is out of date for %s in the environment %s", strings.Join(missing, ", "), p.Environment),
		"run `kubepkg lock --env %s`, and commit the lock", hint.Word(p.Environment))
}
