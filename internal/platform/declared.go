package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/platform/file"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// declare makes the package of an entry with a chart or a path, at the one version that it is to run.
func (p *Platform) declare(ctx context.Context, e *file.Entry) (*own, error) {
	name := e.Object.Name
	o := p.ownOf(p.state.Record(name))
	if isHandWritten(o.record) {
		return nil, hint.With(errors.New("the cluster has a hand-written PackageSource of this name"),
			"delete that with `kubectl delete packagesource %s`, which leaves its package running", name)
	}
	o.namespace, o.needs, o.rollbackSafe, o.named, o.declared = e.Namespace, e.Needs, e.RollbackSafe, true, true
	o.trust.AllowUnsigned, o.trust.Keys = o.trust.AllowUnsigned || e.AllowUnsigned, Keys{Keyring: e.Keyring, Cosign: e.CosignKey}
	ref, err := p.referenceOf(e)
	if err := cmp.Or(err, o.trust.Keys.Check("its keyring", "its cosignKey")); err != nil {
		return nil, err
	}
	o.repository, o.chart, o.plainHTTP = ref.Repository, ref.Name, cmp.Or(strings.Join(p.sources.Artifacts().PlainHTTP(), ","), o.plainHTTP)
	if e.PlainHTTP {
		o.plainHTTP = artifact.RegistryOf(ref.Repository)
	}
	version, err := p.versionOf(ctx, o, e, ref)
	if err != nil {
		return nil, err
	}
	if e.Path != "" {
		// So every checkout gives the same source.
		version.origin = e.Path
	}
	if asked := o.record.Source; asked.OwnChart() != nil && asked.OwnChart().Digest == version.chart.Digest {
		// After a rollback this is not the chart that runs.
		was, _ := partsOf(asked)
		o.apis = was.apis
	}
	o.at = &version
	return o, nil
}

// PathOf is where the content of an entry with a path lies.
func (p *Platform) PathOf(e *file.Entry) string { return file.Resolve(p.Dir, e.Path) }

func (p *Platform) referenceOf(e *file.Entry) (Reference, error) {
	if e.Path != "" {
		return Reference{Path: p.PathOf(e)}, nil
	}
	ref, err := ParseReference(e.Chart, nil)
	if err == nil && ref.Constraint != "" {
		err = hint.With(errors.New("its chart has a version in it"), "move that to `version: %q`", ref.Constraint)
	}
	return ref, err
}

// versionOf takes the version in the bundle, or else that in the lock, or else the one that runs, or else the newest.
func (p *Platform) versionOf(ctx context.Context, o *own, e *file.Entry, ref Reference) (pinned, error) {
	if p.sources.IsBundle() {
		if bundled, err := p.fromBundle(ctx, e); bundled != nil || err != nil {
			return *cmp.Or(bundled, &pinned{}), err
		}
	}
	pin, runs := p.pinOf(e), o.installed
	if pin != nil && e.Path == "" {
		o.digest = pin.Digest
	}
	// What runs is not fetched again, unless it has yet to be verified.
	reuses := runs != nil && e.Path == "" && (!o.trust.Keys.any() || keysOf(runs.trust).any())
	if ref.Repository == "" || ref.Manifest != "" {
		if reuses && runs.chart.Digest == o.digest {
			return *runs, nil
		}
		if e.Path != "" && !exists(ref.Path) {
			return pinned{}, hint.With(fmt.Errorf("there is no file or folder %s", ref.Path), "paths are relative to the platform file")
		}
		only, err := p.pinOnly(ctx, ref, o)
		if pin != nil && pin.Digest == only.chart.Digest {
			o.digest = pin.Digest
		}
		if err == nil {
			err = p.checkUnchanged(o, only)
		}
		return only, err
	}
	admits := p.admitted(e)
	if reuses && runs.chart.Repository == ref.Repository && runs.chart.Name == ref.Name && (runs.chart.Digest == o.digest || pin == nil && admits(runs.version)) {
		return *runs, nil
	}
	chosen := pinned{origin: ref.Repository}
	if pin != nil {
		chosen.chart.Repository, chosen.chart.Name, chosen.chart.Version, chosen.version = ref.Repository, ref.Name, pin.Version, packageVersion(pin.Version)
		return p.pin(ctx, o, chosen)
	}
	chosen, err := p.choose(ctx, o, e)
	if was := p.Pins[o.name]; was.Fits(e) && was.Version == chosen.chart.Version && !slices.Contains(p.Upgrade, o.name) {
		// Only naming the package accepts other content under the same version.
		o.digest = was.Digest
	}
	if err != nil {
		return chosen, err
	}
	return p.pin(ctx, o, chosen)
}

// admitted holds a version to the entry's constraint, and to those of the entries that need it.
func (p *Platform) admitted(e *file.Entry) func(version string) bool {
	return func(version string) bool {
		for _, other := range p.Entries {
			for _, need := range other.Needs {
				if need.Package == e.Object.Name && !resolve.Admits(need.Version, version) {
					return false
				}
			}
		}
		return resolve.Admits(e.Object.Spec.Version, version)
	}
}

func (p *Platform) choose(ctx context.Context, o *own, e *file.Entry) (pinned, error) {
	all, err := p.list(ctx, o)
	if err != nil {
		return pinned{}, err
	}
	var running string
	if source := o.record.Running(); source != nil {
		running = source.Spec.Version
	} else if p.Adopt {
		rel, err := p.Cluster.Running(ctx, release.Ref{Namespace: e.Namespace, Name: cmp.Or(e.ReleaseName(), o.name)})
		if err != nil {
			return pinned{}, err
		} else if rel != nil && rel.ChartName == o.chart {
			running = rel.ChartVersion
		}
	}
	admits := p.admitted(e)
	fitting := slices.DeleteFunc(slices.Clone(all), func(version pinned) bool { return !admits(version.version) })
	for _, version := range fitting {
		if running != "" && (artifact.ChartRef{Version: version.version}).HasVersion(running) {
			return version, nil
		}
	}
	// If only what needs it is in the way, the solver says so best.
	newest := newestOf(all, e.Object.Spec.Version)
	if newest == nil {
		return pinned{}, noSuchVersion(o, e.Object.Spec.Version, all)
	}
	chosen := cmp.Or(newestOf(fitting, e.Object.Spec.Version), newest)
	if chosen.version != newest.version {
		p.heldBack.Store(o.name, fmt.Sprintf("%s %s is not taken, since the needs of another package exclude it", o.name, newest.version))
	}
	return *chosen, nil
}
