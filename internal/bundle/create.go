package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/inspect"
	"github.com/kubepkg/kubepkg/internal/hint"
	installcontent "github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/sbom"
)

// CreateOptions say what goes into a bundle.
type CreateOptions struct {
	Sources  *sources.Set
	Packages []sbom.Package
	// Name titles the SBOM.
	Name string
	// Images are carried besides the packages' own, as unpinned.
	Images []string
	// PinnedOnly leaves out the images that charts render and no package pins.
	PinnedOnly bool
	Platforms  Platforms
	// NoReferrers leaves out the signatures and whatever else is attached to images.
	NoReferrers bool
	// Own, if set, puts all packages into one new index, which stands in for their repositories. The caller has found their images.
	Own *OwnIndex
	// Since, if set, is a bundle that is imported already. What it has is left out.
	Since *Bundle
	Now   time.Time
	Meter Meter
	// Warn is called from any goroutine.
	Warn func(string)
}

// OwnIndex is one that the maker of a bundle signs.
type OwnIndex struct {
	// Name tells it from the maker's others. An import refuses an index that is older than the last of its name.
	Name string
	Keys []trust.PrivateKey
}

// creation is a bundle being planned. Everything but charts and layers is in memory before a byte is written.
type creation struct {
	CreateOptions
	manifest Manifest
	// files are the tar's content, by name.
	files  map[string]content
	wanted []*wanted
	since  *since
	// earlier names a repository for each blob that Since covers.
	earlier map[string]string
	// unpinned are the images that charts render and no package pins.
	unpinned []string
}

// Create writes a bundle to path. Unless it succeeds, path is left as it was.
// It returns the images that charts render and the bundle lacks.
func Create(ctx context.Context, path string, options CreateOptions) (lacking []string, err error) {
	c := &creation{CreateOptions: options, files: map[string]content{}, earlier: map[string]string{}}
	c.manifest = Manifest{APIVersion: manifestAPIVersion, Kind: manifestKind, Created: options.Now.UTC()}
	c.Packages = slices.SortedStableFunc(slices.Values(c.Packages), func(a, b sbom.Package) int { return strings.Compare(a.Source.Name, b.Source.Name) })
	for _, step := range []func(context.Context) error{c.readSince, c.addPackages, c.addRepositories, c.addImages, c.addLists} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if err := writeTar(ctx, path, c.files, c.manifest.Created, c.Meter); err != nil {
		return nil, err
	}
	slices.Sort(c.unpinned)
	return slices.DeleteFunc(slices.Compact(c.unpinned), c.carries), nil
}

// carries reports whether the bundle has an image, in any spelling of its name.
func (c *creation) carries(image string) bool {
	ref, err := artifact.ParseImage(image)
	return err == nil && slices.ContainsFunc(c.wanted, func(w *wanted) bool {
		return w.err == nil && w.ref.Name() == ref.Name() && (w.ref.Digest == ref.Digest || ref.Digest == "" && w.ref.Tag == ref.Tag)
	})
}

func (c *creation) readSince(context.Context) error {
	if c.Since == nil {
		return nil
	}
	c.since = &since{Version: sinceVersion, Created: c.Since.Created, Blobs: map[string]string{}}
	items, err := c.Since.listed()
	if err != nil {
		return fmt.Errorf("bundle %s: %w", c.Since.Path, err)
	}
	for _, it := range items {
		for _, blob := range it.blobs {
			if c.earlier[blob.Digest.String()] == "" {
				c.earlier[blob.Digest.String()] = it.ref.Name()
			}
		}
	}
	return nil
}

// fetched is what one package's charts turned out to be.
type fetched struct {
	client   *artifact.Client
	charts   map[api.Chart]int64
	hasTree  bool
	rendered []string
	warnings []string
}

func (c *creation) addPackages(ctx context.Context) error {
	results := make([]fetched, len(c.Packages))
	group, fetching := errgroup.WithContext(ctx)
	group.SetLimit(concurrentBlobs)
	for i, p := range c.Packages {
		group.Go(func() (err error) {
			if results[i], err = fetchPackage(fetching, c.Sources, p, c.Own == nil || p.Step); err != nil {
				return fmt.Errorf("package %s: %w", p.Source.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var pinned []string
	for _, p := range c.Packages {
		pinned = append(pinned, p.Source.Spec.Images...)
	}
	pins := images.PinsOf(pinned)
	for i, p := range c.Packages {
		result, name := results[i], p.Source.Name
		for _, warning := range result.warnings {
			c.Warn(warning)
		}
		for chart, size := range result.charts {
			c.addChart(ctx, result.client, chart, size)
		}
		if result.hasTree {
			c.want(wanted{name: p.Source.Spec.SourceRef.URL, tree: true, client: result.client}, name)
		}
		if p.Source.OwnChart().IsStored() {
			// The client of local content reaches no registry.
			result.client = c.Sources.Artifacts()
		}
		for _, image := range p.Source.Spec.Images {
			if !strings.Contains(image, "@") {
				c.Warn(fmt.Sprintf("%s lists the image %s without a digest, so it is bundled as an unpinned image", name, image))
			}
			c.want(wanted{name: image, pinned: strings.Contains(image, "@"), client: result.client}, name)
		}
		for _, image := range result.rendered {
			if pins.Has(image) {
				continue
			}
			c.unpinned = append(c.unpinned, image)
			if c.Warn(fmt.Sprintf("%s renders the image %s, which no package pins", name, image)); !c.PinnedOnly {
				c.want(wanted{name: image, optional: true, client: result.client}, name)
			}
		}
	}
	for _, image := range c.Images {
		c.want(wanted{name: image, client: c.Sources.Artifacts()}, "")
	}
	return nil
}

func fetchPackage(ctx context.Context, from *sources.Set, p sbom.Package, render bool) (result fetched, err error) {
	spec := &p.Source.Spec
	if result.client, err = from.Fetcher(ctx, p.Source); err != nil {
		return result, err
	}
	result.charts = map[api.Chart]int64{}
	variant := spec.Variant(p.Variant)
	if variant == nil {
		return result, fmt.Errorf("it has no variant %q", p.Variant)
	}
	for i := range variant.Components {
		component := &variant.Components[i]
		if component.Install == nil {
			continue
		}
		if component.Chart != nil {
			tgz, digest, err := result.client.Chart(ctx, artifact.ChartRef(*component.Chart))
			if err != nil {
				return result, err
			}
			component.Chart.Digest = digest // A directory's sources may lack it.
			result.charts[*component.Chart] = int64(len(tgz))
		}
		result.hasTree = result.hasTree || component.Chart == nil
		if !render {
			continue
		}
		loaded, err := installcontent.Chart(ctx, result.client, spec, variant, component)
		if err != nil {
			return result, err
		}
		objects, err := inspect.Render(ctx, loaded, component, p.Passed[component.Name])
		if err != nil {
			result.warnings = append(result.warnings, fmt.Sprintf("component %s of %s does not render with its default values, so images that it does not pin go unnoticed: %v", component.Name, p.Source.Name, err))
		}
		result.rendered = append(result.rendered, images.Of(objects)...)
	}
	if result.hasTree && !strings.Contains(spec.SourceRef.URL, "@sha256:") {
		return result, hint.With(errors.New("its sourceRef.url has no digest"), "`kubepkg push` prints the url with one")
	}
	return result, nil
}

func (c *creation) addChart(ctx context.Context, client *artifact.Client, chart api.Chart, size int64) {
	if slices.Contains(c.manifest.Charts, chart) {
		return
	}
	c.manifest.Charts = append(c.manifest.Charts, chart)
	if c.Since != nil && slices.Contains(c.Since.Charts, chart) && !chart.IsStored() {
		c.since.Charts = append(c.since.Charts, chart)
		return
	}
	c.files[chartPath(chart.Digest)] = lateContent(size, func() ([]byte, error) {
		tgz, _, err := client.Chart(ctx, artifact.ChartRef(chart))
		return tgz, err
	})
}

func (c *creation) addLists(context.Context) error {
	byPlace := func(a, b api.Chart) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
	slices.SortFunc(c.manifest.Charts, byPlace)
	manifest, err := yaml.Marshal(c.manifest)
	if err != nil {
		return err
	}
	bill, err := sbom.Marshal(c.Name, c.Packages, c.Now)
	if err != nil {
		return err
	}
	c.files[manifestFile], c.files[sbomFile] = contentOf(manifest), contentOf(bill)
	if len(c.Platforms) > 0 {
		text, err := yaml.Marshal(platformsNote{Version: platformsVersion, Platforms: slices.Compact(slices.Sorted(slices.Values(c.Platforms)))})
		if err != nil {
			return err
		}
		c.files[platformsFile] = contentOf(text)
	}
	if c.since == nil {
		return nil
	}
	slices.SortFunc(c.since.Charts, byPlace)
	text, err := yaml.Marshal(c.since)
	c.files[sinceFile] = contentOf(text)
	return err
}
