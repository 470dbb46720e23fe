package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/adopt"
	"github.com/kubepkg/kubepkg/internal/install/backend/helm"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/helmchart"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

// ClusterInput says which releases are imported, and where their charts are looked for.
type ClusterInput struct {
	Cluster *kube.Cluster
	// Empty is an imagined cluster with Kubernetes' own APIs alone.
	Empty *kube.Cluster
	// Group is the API group, and Namespace is "" for all.
	Group, Namespace string
	// Repositories are looked in first.
	Repositories []string
	Sources      *sources.Set
}

type clusterImport struct {
	ClusterInput
	*Draft
	reader   adopt.Reader
	managers *managers
	nameOf   func(release.Ref) string
	// provides has the package that brings each API of a CRD, and lacks the APIs that a package does not render without.
	provides    map[string]string
	lacks       map[string][]string
	unreachable map[string]bool
}

// FromCluster reads the Helm releases that run.
func FromCluster(ctx context.Context, in ClusterInput) (*Draft, error) {
	all, err := helm.All(ctx, in.Cluster, in.Group, in.Namespace)
	if err != nil {
		return nil, hint.With(err, "reading releases takes the right to list and get Secrets; -n keeps to one namespace")
	}
	env := &environment{name: file.DefaultEnvironment, packages: map[string]*entry{}}
	c := &clusterImport{
		ClusterInput: in, Draft: &Draft{repositories: map[string]file.Repository{}, environments: []*environment{env}, pins: file.Pins{}},
		reader:   adopt.Reader{Releases: helm.New(in.Cluster, in.Group), Core: in.Cluster.Typed.CoreV1(), Fetcher: in.Sources.Fetcher},
		provides: map[string]string{}, lacks: map[string][]string{}, unreachable: map[string]bool{},
	}
	var refs []release.Ref
	for _, summary := range all {
		if summary.Package != "" {
			c.notef(summary.Ref.String(), "it is skipped, since the kubepkg package %s already manages it", summary.Package)
		} else {
			refs = append(refs, summary.Ref)
		}
		if summary.Package == "" && summary.LastGood > 0 && summary.LastGood != summary.Revision {
			c.notef(summary.Ref.String(), "its revision %d is %s, so the chart and the values are those of revision %d, and adopting undoes what has changed since",
				summary.Revision, summary.Status, summary.LastGood)
		}
	}
	if len(refs) == 0 {
		return nil, hint.With(errors.New("there is no Helm release to import"), "`helm list --all-namespaces` lists the releases; check --context and -n")
	}
	c.managers, c.nameOf = readManagers(ctx, in.Cluster, c.Draft), packageNames(refs)
	for _, ref := range refs {
		if env.packages[c.nameOf(ref)], err = c.entryOf(ctx, ref); err != nil {
			return nil, fmt.Errorf("release %s: %w", ref, err)
		}
	}
	for name, apis := range c.lacks {
		for _, groupVersion := range apis {
			if e, provider := env.packages[name], c.provides[groupVersion]; provider != "" && provider != name {
				e.Needs = slices.Compact(slices.Sorted(slices.Values(append(e.Needs, provider))))
			}
		}
	}
	return c.Draft, context.Cause(ctx)
}

func (c *clusterImport) entryOf(ctx context.Context, ref release.Ref) (*entry, error) {
	name := c.nameOf(ref)
	e := newEntry(name, ref)
	rel, err := c.reader.Running(ctx, ref)
	if rel == nil {
		return nil, cmp.Or(err, errors.New("it was uninstalled meanwhile"))
	}
	for _, definition := range object.CRDs(rel.CRDs, rel.Objects) {
		for _, kind := range crd.Kinds(definition) {
			c.provides[kind.GroupVersion().String()] = name
		}
	}
	if rel.Status != release.Deployed {
		c.notef(ref.String(), "none of its revisions has succeeded, so the chart and the values are those of the last, which is %s", rel.Status)
	}
	if manager := c.managers.flux[ref]; manager != "" {
		c.switchOff(e, "Flux still manages it; suspend the HelmRelease %s before kubepkg takes over, and delete that only while it is suspended", manager)
	}
	recorded, err := helm.ChartOf(ctx, c.Cluster, rel.Summary)
	if err != nil {
		return nil, err
	}
	found, loaded := c.findChart(ctx, e, rel, recorded)
	if loaded == nil && recorded.IsWhole() {
		if found, loaded, err = c.writeOut(e, rel, recorded); err != nil {
			return nil, err
		}
	}
	if loaded == nil {
		c.leaveOpen(name, e, rel.ChartName, fmt.Sprintf("no repository has its chart %s %s, and a Helm release does not store subcharts", rel.ChartName, rel.ChartVersion))
		plain, secret := adopt.SplitSecrets(rel.Values, rel)
		e.Version, e.layers, e.secret, e.secretName = rel.ChartVersion, []layer{{table: plain}}, secret, ref.Name+api.AdoptedValuesSuffix
		return e, nil
	}
	pin := file.Pin{Version: found.Version, Digest: found.Digest, Chart: found.Repository + "/" + found.Name}
	if found.IsStored() {
		pin.Chart = ""
	}
	c.pins[name] = pin
	source := platform.SourceOf(name, ref.Namespace, found, c.Sources.Artifacts().PlainHTTP())
	component := source.Spec.Variants[0].Components[0]
	component.Install.ReleaseName = ref.Name
	taken, err := c.reader.Values(ctx, &intent.Target{Source: source, Variant: api.DefaultVariant}, &component, rel)
	if err != nil {
		c.switchOff(e, "its values could not be taken over (%v); write them by hand", err)
		return e, nil
	}
	e.layers, e.secret, e.secretName, e.NumberTypes = []layer{{table: taken.Plain}}, taken.Secret, taken.SecretName, taken.NumberTypes
	c.compare(ctx, name, rel, &content.Input{Chart: loaded, Spec: release.Spec{
		Ref: ref, Package: name, Component: component, Values: values.Merge(taken.Secret, taken.Plain), NumberTypes: taken.NumberTypes,
	}})
	return e, nil
}

// findChart takes the first chart that has the record's content, and gives it to the entry.
func (c *clusterImport) findChart(ctx context.Context, e *entry, rel *release.Release, recorded *chart.Recorded) (api.Chart, *chart.Chart) {
	client := c.Sources.Artifacts()
	var places []artifact.HelmRepository
	for _, address := range slices.Concat(c.Repositories, c.managers.repositories[rel.ChartName]) {
		places = append(places, artifact.HelmRepository{URL: strings.TrimRight(address, "/")})
	}
	// Flux adds the digest of a registry's manifest to a version.
	plainVersion, _, _ := strings.Cut(rel.ChartVersion, "+")
	for _, place := range slices.Concat(places, client.HelmRepositories()) {
		for _, version := range slices.Compact([]string{rel.ChartVersion, plainVersion}) {
			found := api.Chart{Repository: strings.TrimRight(place.URL, "/"), Name: rel.ChartName, Version: version}
			if c.unreachable[found.Repository] {
				break
			}
			tgz, digest, err := client.Chart(ctx, artifact.ChartRef(found))
			if err != nil {
				// A registry may refuse to say that it lacks a chart.
				if !errors.Is(err, artifact.ErrNoSuchChart) && !errors.Is(err, artifact.ErrNoSuchVersion) && !strings.HasPrefix(found.Repository, "oci://") {
					c.unreachable[found.Repository] = true
					c.notef(artifact.Redact(found.Repository), "it could not be searched: %v", err)
				}
				continue
			}
			loaded, err := chart.FromArchive(tgz)
			if err != nil || !recorded.Matches(loaded) || rel.Revision == 1 && !hasDefaults(loaded, rel) {
				c.notef(rel.Ref.String(), "%s differs from the running chart, and is not used", artifact.ChartRef(found))
				continue
			}
			for _, known := range client.HelmRepositories() {
				if strings.TrimRight(known.URL, "/") == found.Repository {
					place.Name = known.Name
				}
			}
			plainHTTP := client.ReachesInPlain(found.Repository)
			e.Chart, e.Version, found.Digest = c.addRepository(place.Name, found.Repository, plainHTTP)+"/"+found.Name, version, digest
			return found, loaded
		}
	}
	return api.Chart{}, nil
}

// hasDefaults reports whether a chart has the default values of a release's first revision, where nothing else can have changed them.
func hasDefaults(loaded *chart.Chart, rel *release.Release) bool {
	defaults, err := loaded.Defaults(values.Merge(rel.Values))
	own := values.Leaves(defaults)
	for pointer, value := range values.Leaves(rel.Defaults) {
		if value != nil && !api.EqualJSON(value, own[pointer]) {
			return false
		}
	}
	return err == nil
}

// writeOut makes a local chart of a record. Its secret defaults are blanked, and so come to count among the release's values.
func (c *clusterImport) writeOut(e *entry, rel *release.Release, recorded *chart.Recorded) (found api.Chart, loaded *chart.Chart, err error) {
	plain, secret := adopt.SplitSecrets(rel.Defaults, rel)
	if e.content, err = recorded.Files(values.Merge(plain, blanked(secret))); err != nil {
		return found, nil, err
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(e.content)), func(name string) bool { return !fs.ValidPath(name) || strings.ContainsAny(name, `\:`) }) {
		e.content = nil
		return found, nil, nil
	}
	archive, err := artifact.Pack(e.content, rel.ChartName)
	if err == nil {
		loaded, err = chart.FromArchive(archive.Data)
	}
	if err != nil {
		return found, nil, err
	}
	c.Sources.AddLocal(archive.Data)
	e.Path = "charts/" + NameOf(rel.ChartName)
	c.notef(rel.Ref.String(), "no repository has its chart %s %s, so it was extracted from the Helm release; add repositories with --chart-repo", rel.ChartName, rel.ChartVersion)
	return api.Chart{Repository: api.StoredRepository, Name: rel.ChartName, Version: rel.ChartVersion, Digest: loaded.Digest}, loaded, nil
}

func blanked(table map[string]any) map[string]any {
	blank := map[string]any{}
	for key, value := range table {
		switch value := value.(type) {
		case map[string]any:
			blank[key] = blanked(value)
		case []any:
			blank[key] = []any{}
		default:
			blank[key] = ""
		}
	}
	return blank
}

// compare renders the package. It notes what differs from the release, and which APIs the chart must find in a cluster.
func (c *clusterImport) compare(ctx context.Context, name string, rel *release.Release, input *content.Input) {
	var renderings [2]*release.Rendered
	for i := range renderings {
		var err error
		if renderings[i], err = c.reader.Releases.Render(ctx, input, content.Options{Current: &rel.Summary}); err != nil {
			// The cause may quote a secret.
			c.notef(rel.Ref.String(), "its chart does not render with the values that run; `kubepkg diff --adopt` says why")
			return
		}
	}
	random, running := content.Differences(renderings[0].Objects, renderings[1].Objects), object.ByKey(rel.Objects)
	isSteady := func(difference string) bool {
		return !slices.ContainsFunc(random, func(field string) bool { return difference == field || strings.HasPrefix(difference, field+" ") })
	}
	var differing []string
	for key, obj := range object.ByKey(renderings[0].Objects) {
		if was := running[key]; was == nil || slices.ContainsFunc(content.Differences(one(obj), one(was)), isSteady) {
			differing = append(differing, key.String())
		}
		delete(running, key)
	}
	for key := range running {
		differing = append(differing, key.String())
	}
	if len(differing) > 0 {
		c.notef(rel.Ref.String(), "its chart and values do not give %s as it runs, as after a post-renderer or --reuse-values; `kubepkg diff --adopt` shows what differs", slices.Min(differing))
	}
	alone, _ := helmchart.New(c.Empty).Render(ctx, input, content.Options{}) // A chart that fails there lacks all of its APIs.
	for _, obj := range rel.Objects {
		isOfAPI := func(other *unstructured.Unstructured) bool { return other.GetAPIVersion() == obj.GetAPIVersion() }
		if kube.IsCustom(obj.GroupVersionKind().Group) && (alone == nil || !slices.ContainsFunc(alone.Objects, isOfAPI)) {
			c.lacks[name] = append(c.lacks[name], obj.GetAPIVersion())
		}
	}
}

func one(obj *unstructured.Unstructured) []*unstructured.Unstructured {
	return []*unstructured.Unstructured{obj}
}
