package platform

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// askByReference makes a package, and a want, of a chart that the command line names.
func (c *Charts) askByReference(ctx context.Context, named Named) (*own, intent.Want, error) {
	want := named.Want
	o, err := c.locate(ctx, named)
	if err != nil {
		return nil, want, err
	}
	want.Name, want.Constraint = o.name, named.Constraint
	if o.at == nil {
		if err := c.chooseVersion(ctx, o, &want); err != nil {
			return nil, want, err
		}
	} else if !o.at.chart.IsStored() {
		// A manifest's digest stands for one version.
		want.Constraint = o.at.version
	}
	running := o.record.Running()
	if o.at == nil || running == nil {
		return o, want, nil
	}
	want.NewContent = o.installed == nil || o.installed.chart.Digest != o.at.chart.Digest
	switch {
	case o.at.version == "" || resolve.Compare(intent.VersionOf(running), resolve.Candidate{Version: o.at.version}) == 0:
		want.Redefined = c.sourceOf(o, *o.at)
	case o.at.chart.IsStored():
		want.Constraint = o.at.version
	default:
		// The version that runs is from elsewhere, so it must not count as one of this chart's.
		want.Exact, want.Constraint = &resolve.Exact{Version: o.at.version, Chart: true}, cmp.Or(want.Constraint, resolve.Pin(o.at.version))
	}
	return o, want, nil
}

// locate finds the package that a chart is to be. It has its one version at hand, unless it is in a repository that has several.
func (c *Charts) locate(ctx context.Context, named Named) (*own, error) {
	if named.Repository != "" && named.Manifest == "" {
		o, err := c.packageFor(named, named.Name)
		if err == nil {
			o.repository, o.chart = named.Repository, named.Name
		}
		return o, err
	}
	// Until the content is read, only a name that was given says whose keys it must have.
	only, err := c.pinOnly(ctx, named.Reference, c.ownOf(c.state.Record(named.Want.Name)))
	if err != nil {
		return nil, err
	}
	o, err := c.packageFor(named, only.chart.Name)
	if err != nil {
		return nil, err
	}
	if o.installed != nil && named.Want.Name == "" && keysOf(o.installed.trust).any() {
		if only, err = c.pinOnly(ctx, named.Reference, o); err != nil {
			return nil, err
		}
	}
	if was := o.installed; was != nil && named.Path != "" && was.chart == only.chart && !isRemote(was.origin) {
		// The same content in another checkout is no change.
		only.origin = was.origin
	}
	if was := o.installed; was != nil && named.Want.Name == "" && was.version+only.version == "" && areTwoPlaces(was.origin, only.origin) {
		return nil, hint.With(fmt.Errorf("%s is installed already, from %s", o.name, was.origin), "give this one another name with --name, or pass --name %s to replace it", o.name)
	}
	o.at, o.repository = &only, ""
	return o, c.checkUnchanged(o, only)
}

// areTwoPlaces reports whether both paths exist on this machine, and are not the same. Manifests have only their folder's name, which many share.
func areTwoPlaces(one, other string) bool {
	first, errFirst := os.Stat(one)
	second, errSecond := os.Stat(other)
	return errFirst == nil && errSecond == nil && !os.SameFile(first, second)
}

// packageFor refuses to turn an installed package into another, or to move it, where the user may have meant a second one.
func (c *Charts) packageFor(named Named, chart string) (*own, error) {
	name := cmp.Or(named.Want.Name, strings.ToLower(chart))
	if err := api.ValidateName(name); err != nil {
		return nil, hint.With(err, "give the package a name with --name")
	}
	record := c.state.Record(name)
	o := c.ownOf(record)
	const another = "give this one another name with --name"
	switch asked := named.Want.Namespace; {
	case isHandWritten(record):
		return nil, hint.With(fmt.Errorf("the cluster has a hand-written PackageSource %s", name),
			"%s, or delete that with `kubectl delete packagesource %s`, which leaves its package running", another, name)
	case record.Running() != nil && named.Want.Name == "" && (o.installed == nil || o.chart != chart):
		return nil, hint.With(fmt.Errorf("%s is already installed from a different chart or repository", name), "%s, or pass --name %s to replace it", another, name)
	case o.installed != nil && asked != "" && asked != namespaceOf(o):
		return nil, hint.With(fmt.Errorf("%s is installed already, in the namespace %s", name, namespaceOf(o)),
			"%s, or move it with `kubepkg install %s --namespace %s`", another, name, asked)
	case o.installed == nil:
		if o.namespace = cmp.Or(asked, namespaceOf(o)); o.namespace == "" {
			o.namespace = c.options.Namespace()
		}
	}
	o.at, o.named, o.digest = nil, true, c.options.Digest
	c.reshape(o)
	return o, nil
}

// namespaceOf is where a package's release of its own name runs, or "".
func namespaceOf(o *own) string {
	if latest := o.record.Latest(); latest != nil {
		for _, component := range latest.Spec.Components {
			if component.Name == o.name {
				return component.Namespace
			}
		}
	}
	return o.namespace
}

// chooseVersion leaves the choice to the solver, unless it is the version that runs, which must be compared with what is served
// now, or unless the package comes from elsewhere.
func (c *Charts) chooseVersion(ctx context.Context, o *own, want *intent.Want) error {
	o.moves = true
	versions, err := c.list(ctx, o)
	if err != nil {
		return err
	}
	running, sameOrigin := o.record.Running(), o.installed != nil && o.installed.chart.Repository == o.repository && o.installed.chart.Name == o.chart
	chosen := newestOf(versions, want.Constraint)
	if running != nil && want.Constraint == "" {
		if i := slices.IndexFunc(versions, func(version pinned) bool { return version.version == running.Spec.Version }); i >= 0 {
			chosen = &versions[i]
		} else if sameOrigin {
			chosen = nil
		}
	}
	if sameOrigin {
		o.at = o.installed
	}
	switch {
	case chosen == nil && sameOrigin && resolve.Admits(want.Constraint, o.installed.version):
		// The repository has dropped the version that runs.
		return nil
	case chosen == nil:
		return noSuchVersion(o, want.Constraint, versions)
	case running == nil && c.options.Digest == "", sameOrigin && chosen.version != o.installed.version && c.options.Digest == "":
		return nil
	}
	version, err := c.pin(ctx, o, *chosen)
	o.at, o.moves = &version, running != nil && sameOrigin && c.options.Digest == ""
	return err
}

func noSuchVersion(o *own, constraint string, versions []pinned) error {
	const few = 8
	var some []string
	for _, version := range versions[:min(len(versions), few)] {
		some = append(some, version.chart.Version)
	}
	return hint.With(fmt.Errorf("the chart %s from %s has no version that matches %s", o.chart, o.repository, constraint), "its newest are %s", strings.Join(some, ", "))
}
