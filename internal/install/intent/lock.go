package intent

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
)

const (
	lockKind       = "Lock"
	writeLockAgain = "write the lock again with --write-lock, where the change has been tried"
)

// Lock is an exact solution, as a lock file holds it.
type Lock struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Packages are sorted by name.
	Packages []Locked `json:"packages"`
	// Partial is for the lock of a platform file. It admits the packages that it does not list, and leaves alone those of other owners.
	Partial bool `json:"-"`
}

// Locked is one package of a Lock. It names no repository, so any mirror of the same content will do.
type Locked struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Build   int32  `json:"build,omitempty"`
	Variant string `json:"variant"`
	// Digest is the spec's, which covers the charts that the spec pins.
	Digest string `json:"digest"`
	// Charts has, by component, the digests of the charts that it does not pin.
	Charts map[string]string `json:"charts,omitempty"`
}

// LockOf lists what runs once the intents are met. charts has each package's Locked.Charts.
func LockOf(intents []Intent, charts map[string]map[string]string) (*Lock, error) {
	lock := &Lock{APIVersion: api.FileVersion, Kind: lockKind, Packages: []Locked{}}
	for _, next := range intents {
		source := next.Source()
		if source == nil {
			continue
		}
		digest, err := api.SpecDigest(&source.Spec)
		if err != nil {
			return nil, err
		}
		lock.Packages = append(lock.Packages, Locked{
			Name: next.Package, Version: source.Spec.Version, Build: source.Spec.Build, Variant: next.Variant(), Digest: digest,
			Charts: charts[next.Package],
		})
	}
	slices.SortFunc(lock.Packages, func(a, b Locked) int { return cmp.Compare(a.Name, b.Name) })
	return lock, nil
}

// Check refuses a lock that was read from file and is not whole.
func (l *Lock) Check(file string) error {
	const madeBy = "kubepkg apply -f DIR --write-lock FILE"
	if err := (api.FileHeader{APIVersion: l.APIVersion, Kind: l.Kind}).Check(file, lockKind, madeBy); err != nil {
		return err
	}
	for i, locked := range l.Packages {
		if locked.Name == "" || locked.Digest == "" || l.find(locked.Name) != &l.Packages[i] {
			return hint.With(fmt.Errorf("%s: packages[%d] needs a digest and a name of its own", file, i), "write it again with `%s`", madeBy)
		}
	}
	return nil
}

// find returns nil for a package that is not locked. A nil Lock locks none.
func (l *Lock) find(name string) *Locked {
	if l == nil {
		return nil
	}
	if i := slices.IndexFunc(l.Packages, func(p Locked) bool { return p.Name == name }); i >= 0 {
		return &l.Packages[i]
	}
	return nil
}

func (l *Lock) names() []string {
	if l == nil {
		return nil
	}
	var names []string
	for _, locked := range l.Packages {
		names = append(names, locked.Name)
	}
	return names
}

// admit refuses a source that is not the locked one.
func (l *Lock) admit(source *api.PackageSource) error {
	locked := l.find(source.Name)
	advice := writeLockAgain
	if l.Partial {
		advice = fmt.Sprintf("if you trust the new content, run `kubepkg lock --upgrade %s`", source.Name)
	}
	if locked == nil && l.Partial {
		return nil
	} else if locked == nil {
		return hint.With(fmt.Errorf("the lock file does not list %s, which is needed", source.Name), writeLockAgain)
	}
	digest, err := api.SpecDigest(&source.Spec)
	if err == nil && digest != locked.Digest {
		err = hint.With(fmt.Errorf("%s %s is not what was locked: its digest is %s, and the lock has %s",
			source.Name, source.Spec.Version, digest, locked.Digest), "%s", advice)
	}
	return err
}

// AdmitChart refuses a component's chart if the entry has another digest for it. A nil entry admits any.
func (l *Locked) AdmitChart(component, digest string) error {
	if l == nil || l.Charts[component] == "" || l.Charts[component] == digest {
		return nil
	}
	return hint.With(fmt.Errorf("its chart is not what was locked: its digest is %s, and the lock has %s", digest, l.Charts[component]), writeLockAgain)
}
