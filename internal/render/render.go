// Package render writes a solution for another tool to install: Flux, Argo CD or helmfile.
//
// Packages in dependency order go in, and that tool's YAML comes out, with warnings for the settings that
// it cannot express. It needs no cluster, equal input gives equal bytes, and credentials in a repository's
// URL are never written out.
package render

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend/flux/compose"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
)

// Format names a tool.
type Format string

// The formats.
const (
	Flux     Format = "flux"
	Argo     Format = "argo"
	Helmfile Format = "helmfile"
)

// Package is one package of a solution.
type Package struct {
	Name    string
	Source  *api.PackageSourceSpec
	Variant string
	// After names the packages that must be ready first.
	After []string
	// Passed holds the JSON that requirers pass, by component.
	Passed map[string][]byte
	// PlainHTTP, if it is set, says whether an oci:// location is reached without TLS.
	PlainHTTP func(location string) bool
	// Pin, if it is set, returns the manifest of a chart, having checked the chart's digest, or nil if no registry holds it.
	Pin func(artifact.ChartRef) (*artifact.Pin, error)
}

// Options say what to write.
type Options struct {
	Format Format
	// Mirror is the oci:// prefix that all charts are taken from, or "".
	Mirror                     string
	ArgoNamespace, ArgoProject string
	// ArgoPrune has Argo CD delete what a chart no longer renders.
	ArgoPrune bool
	// FluxAccess is for every source.
	FluxAccess compose.Access
}

// release is one component, with the releases that it waits for.
type release struct {
	*api.Component
	pkg             *Package
	name, namespace string
	// chart is the zero value for a component with a path.
	chart artifact.ChartRef
	// pin is set for a chart that Flux is to fetch by digest.
	pin    *artifact.Pin
	values map[string]any
	needs  []*release
	// wave is one more than the highest among needs.
	wave int
}

func (r *release) String() string { return r.pkg.Name + "/" + r.Name }

func (r *release) inRegistry() bool { return strings.HasPrefix(r.chart.Repository, "oci://") }

func (r *release) plainHTTP() bool {
	return r.pkg.PlainHTTP != nil && r.pkg.PlainHTTP(r.chart.Repository)
}

func (r *release) chartURL() string {
	return strings.TrimSuffix(r.chart.Repository, "/") + "/" + r.chart.Name
}

// fields is a part of a document in the making.
type fields = map[string]any

type renderer struct {
	Options
	releases  []*release
	documents []fields
	// unsupported lists, for each setting that the tool cannot express, the components that use it.
	unsupported map[string][]string
	warnings    []string
}

// Render takes packages in an order that can be applied. Its warnings name what the tool cannot express.
func Render(packages []Package, options Options) (text []byte, warnings []string, err error) {
	r := &renderer{Options: options, unsupported: map[string][]string{}}
	if err := r.arrange(packages); err != nil {
		return nil, nil, err
	}
	switch options.Format {
	case Flux:
		err = r.flux()
	case Argo:
		err = r.argo()
	case Helmfile:
		r.helmfile()
	default:
		err = fmt.Errorf("%q is not flux, argo or helmfile", options.Format)
	}
	if err != nil {
		return nil, nil, err
	}
	encoded := make([][]byte, len(r.documents))
	for i, document := range r.documents {
		if encoded[i], err = yamlfile.Marshal(document); err != nil {
			return nil, nil, err
		}
	}
	for _, setting := range slices.Sorted(maps.Keys(r.unsupported)) {
		const few = 4
		components := r.unsupported[setting]
		if len(components) > few {
			components = append(components[:few:few], fmt.Sprintf("and %d more", len(components)-few))
		}
		r.warnings = append(r.warnings, fmt.Sprintf("the %s output leaves out %s: %s", r.Format, setting, strings.Join(components, ", ")))
	}
	return bytes.Join(encoded, []byte("---\n")), r.warnings, nil
}

func (r *renderer) noteUnsupported(component *release, setting string, has bool) {
	if has {
		r.unsupported[setting] = append(r.unsupported[setting], component.String())
	}
}

// arrange turns the order of packages and of their components into that of releases.
func (r *renderer) arrange(packages []Package) error {
	// last gives the releases that must be ready for a package to be ready. For a meta package they are
	// those of its requirements.
	last := map[string][]*release{}
	claimed := map[string]*release{}
	for i := range packages {
		p := &packages[i]
		var earlier []*release
		for _, name := range p.After {
			earlier = union(earlier, last[name])
		}
		own, err := r.releasesOf(p, earlier)
		if err != nil {
			return fmt.Errorf("%s: %w", p.Name, err)
		}
		for _, rel := range own {
			key := rel.namespace + "/" + rel.name
			if other := claimed[key]; other != nil {
				return fmt.Errorf("%s and %s both claim the release %s", other, rel, key)
			}
			claimed[key] = rel
		}
		r.releases = append(r.releases, own...)
		if last[p.Name] = earlier; len(own) > 0 {
			last[p.Name] = slices.DeleteFunc(slices.Clone(own), func(rel *release) bool {
				return slices.ContainsFunc(own, func(other *release) bool { return slices.Contains(other.needs, rel) })
			})
		}
	}
	return nil
}

func union(a, b []*release) []*release {
	for _, rel := range b {
		if !slices.Contains(a, rel) {
			a = append(a, rel)
		}
	}
	return a
}

func (r *renderer) releasesOf(p *Package, earlier []*release) (own []*release, err error) {
	components, err := p.Source.Variant(p.Variant).OrderedComponents()
	if err != nil {
		return nil, err
	}
	for _, c := range components {
		rel := &release{Component: c, pkg: p, name: c.ReleaseName(), namespace: c.Install.Namespace}
		if r.noteUnsupported(rel, "PreUpgrade hooks", c.IsHook()); c.IsHook() {
			continue
		}
		if err := r.locate(rel); err != nil {
			return nil, err
		}
		if rel.values, err = values.Decode(p.Passed[c.Name]); err != nil {
			return nil, err
		}
		rel.needs = slices.DeleteFunc(slices.Clone(own), func(other *release) bool { return !slices.Contains(c.Install.DependsOn, other.Name) })
		if len(rel.needs) == 0 {
			rel.needs = earlier
		}
		for _, other := range rel.needs {
			rel.wave = max(rel.wave, other.wave+1)
		}
		r.noteUnsupported(rel, "readyWhen", len(c.Install.ReadyWhen) > 0)
		r.noteUnsupported(rel, "healthCheckExprs", len(c.Install.HealthCheckExprs) > 0 && r.Format != Flux)
		own = append(own, rel)
	}
	return own, nil
}

func (r *renderer) locate(rel *release) error {
	if rel.Chart == nil {
		if r.Format == Flux && rel.pkg.Source.SourceRef.Kind == api.SourceGitRepository && len(rel.Libraries) == 0 {
			return nil
		}
		return hint.With(fmt.Errorf("component %s is a directory in a package tree, which the %s output cannot name", rel.Name, r.Format),
			"publish it as a chart with `kubepkg build`, or install the package with kubepkg")
	}
	if rel.chart = artifact.ChartRef(*rel.Chart); r.Mirror != "" {
		rel.chart = rel.chart.InMirror(r.Mirror)
	}
	if address, err := url.Parse(rel.chart.Repository); err != nil || address.User != nil {
		return hint.With(fmt.Errorf("the repository of component %s has credentials in its URL, and they would be written out", rel.Name), "use --mirror")
	}
	if err := rel.findPin(); err != nil {
		return fmt.Errorf("component %s: %w", rel.Name, err)
	}
	r.noteUnsupported(rel, "the check of chart digests", rel.chart.Digest != "" && rel.pin == nil)
	return nil
}

// hasNull reports whether values have a null, which applying them inside an object would drop.
func hasNull(table map[string]any) bool {
	_, pointers := values.SplitNulls(table)
	return len(pointers) > 0
}

var privileged = fields{"pod-security.kubernetes.io/enforce": "privileged"}

// needsPrivilege reports whether any release in the namespace does.
func (r *renderer) needsPrivilege(namespace string) bool {
	return slices.ContainsFunc(r.releases, func(rel *release) bool { return rel.namespace == namespace && rel.Install.Privileged })
}
