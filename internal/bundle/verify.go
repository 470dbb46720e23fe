package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// VerifyOptions say what a bundle is held against.
type VerifyOptions struct {
	// Trust is the user's. A bundle brings no keys that count, and has no say in the mode.
	Trust  trust.Policies
	Client *artifact.Client
	Meter  Meter
	Warn   func(string)
}

// Report is what a bundle has been found to hold.
type Report struct {
	Repositories []VerifiedRepository `json:"repositories"`
	Packages     []Package            `json:"packages"`
	// Charts, Trees and Images are those that an index pins.
	Charts int `json:"charts"`
	Trees  int `json:"trees"`
	Images int `json:"images"`
	// Unauthenticated is what only its own hash vouches for.
	Unauthenticated Unauthenticated `json:"unauthenticated"`
	// Absent counts the charts and blobs that are left to an earlier bundle.
	Absent int `json:"absent"`
	// Platforms is empty if the images have all of theirs.
	Platforms Platforms `json:"platforms,omitempty"`
}

// VerifiedRepository says how a repository was trusted.
type VerifiedRepository struct {
	Name  string     `json:"name"`
	Trust trust.Mode `json:"trust"`
	// Index is the name to add it by, in its directory of the site.
	Index   string    `json:"index"`
	Expires time.Time `json:"expires,omitzero"`
	// Expired says what was accepted only under the allowance.
	Expired string `json:"acceptedExpired,omitempty"`
}

// Unauthenticated is content that no index pins.
type Unauthenticated struct {
	Images    []string `json:"images"`
	Referrers []string `json:"referrers"`
}

// contents is what the signed indexes reach, and what is attached to it.
type contents struct {
	Report
	loaded map[string]*repo.Loaded
	charts []api.Chart
	items  []*item
}

// Verify checks the signatures, and every byte that they reach. It remembers nothing.
func (b *Bundle) Verify(ctx context.Context, o VerifyOptions) (*Report, error) {
	c, err := b.authenticate(ctx, o, func(r trusted) (*repo.Loaded, error) {
		r.Cluster = &repo.ClusterMemory{}
		return repo.Load(ctx, r.Request)
	})
	if err == nil {
		blobs := c.blobs()
		o.Meter.Start(b.sizeOf(blobs))
		err = eachBlob(ctx, blobs, func(ctx context.Context, blob *blob) error { return b.checkBlob(ctx, blob, o.Meter) })
	}
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", b.Path, err)
	}
	return &c.Report, nil
}

// authenticate checks all but the content of the layers.
func (b *Bundle) authenticate(ctx context.Context, o VerifyOptions, load func(trusted) (*repo.Loaded, error)) (*contents, error) {
	repositories, err := b.repositories(o.Trust)
	if err != nil {
		return nil, err
	}
	c := &contents{loaded: map[string]*repo.Loaded{}}
	c.Packages, c.Platforms, c.Unauthenticated = b.Packages, b.Platforms, Unauthenticated{Images: []string{}, Referrers: []string{}}
	for _, r := range repositories {
		r.Client, r.Warn = o.Client, o.Warn
		loaded, err := load(r)
		if err != nil {
			return nil, b.refused(r.name, err, o.Trust)
		}
		defer loaded.Close()
		c.loaded[r.name] = loaded
		for _, p := range b.packagesOf(r.name) {
			if err := errors.Join(b.addPackage(c, p), ctx.Err()); err != nil {
				return nil, fmt.Errorf("package %s %s: %w", p.Name, repo.Label(p.Version, p.Build), err)
			}
		}
		verified := VerifiedRepository{Name: r.name, Trust: loaded.Trust.Mode, Index: loaded.Index, Expires: loaded.Trust.Expires(), Expired: sources.Expired(loaded)}
		if c.Repositories = append(c.Repositories, verified); verified.Expired != "" {
			o.Warn(fmt.Sprintf("repository %s: %s, and is accepted only under --allow-expired", r.name, verified.Expired))
		}
	}
	if err := b.addUnsigned(c); err != nil {
		return nil, err
	}
	c.Charts = len(c.charts)
	return c, b.checkWhole(c)
}

// checkWhole fails if the bundle lacks anything that it does not leave to an earlier one.
func (b *Bundle) checkWhole(c *contents) error {
	for _, chart := range b.Charts {
		if !slices.Contains(c.charts, chart) {
			return hint.With(fmt.Errorf("%s is listed with the digest %s, but it is missing or no signed package pins it", artifact.ChartRef(chart), chart.Digest), copyHint)
		}
	}
	for _, blob := range c.blobs() {
		switch entry, present := b.entries[blobPath(blob.digest)]; {
		case present && entry.size != blob.size:
			return hint.With(fmt.Errorf("the blob %s has %d bytes, not %d", blob.digest, entry.size, blob.size), copyHint)
		case present:
		case b.since != nil && b.since.Blobs[blob.digest] != "":
			c.Absent++
		default:
			return hint.With(fmt.Errorf("the bundle lacks the blob %s of %s", blob.digest, blob.users[0]), copyHint)
		}
	}
	return nil
}

func (b *Bundle) addPackage(c *contents, p Package) error {
	for _, higher := range c.Repositories {
		if _, has := c.loaded[higher.Name].Summary(p.Name); has {
			return repo.Shadowed(p.Name, p.Repository, higher.Name)
		}
	}
	source, err := c.loaded[p.Repository].Source(p.Name, p.Digest)
	if err != nil || source.Spec.Version != p.Version || source.Spec.Build != p.Build {
		return fmt.Errorf("the signed index of %s does not have it with the digest %s", p.Repository, p.Digest)
	}
	spec := &source.Spec
	// A bundle is made for one variant, and does not say which: any that is whole will do.
	var lacking error
	whole := len(spec.Variants) == 0
	for _, variant := range spec.Variants {
		if err := b.lacks(spec, variant); err != nil {
			lacking = errors.Join(lacking, fmt.Errorf("variant %s: %w", variant.Name, err))
			continue
		}
		whole = true
		if err := b.addVariant(c, spec, variant); err != nil {
			return err
		}
	}
	if !whole {
		return hint.With(lacking, copyHint)
	}
	for _, image := range spec.Images {
		ref, err := artifact.ParseImage(image)
		if err == nil && ref.Digest != "" {
			err = b.addSigned(c, ref, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Bundle) leftOut(chart api.Chart) bool {
	return b.since != nil && slices.Contains(b.since.Charts, chart) && !b.has(chartPath(chart.Digest))
}

// lacks names a chart or tree of the variant that the bundle does not have.
func (b *Bundle) lacks(spec *api.PackageSourceSpec, variant api.Variant) error {
	for _, component := range variant.Components {
		switch chart := component.Chart; {
		case component.Install == nil:
		case chart != nil && !b.has(chartPath(chart.Digest)) && !b.leftOut(*chart):
			return fmt.Errorf("the bundle lacks %s, which the index pins as %q", artifact.ChartRef(*chart), chart.Digest)
		case chart == nil:
			if ref, err := treeOf(spec); err != nil || !b.has(blobPath(ref.Digest)) {
				return fmt.Errorf("the bundle lacks the package tree of component %s", component.Name)
			}
		}
	}
	return nil
}

func treeOf(spec *api.PackageSourceSpec) (artifact.Reference, error) {
	if spec.SourceRef == nil {
		return artifact.Reference{}, errors.New("there is no sourceRef")
	}
	return artifact.ParseOCI(spec.SourceRef.URL)
}

func (b *Bundle) addVariant(c *contents, spec *api.PackageSourceSpec, variant api.Variant) error {
	for _, component := range variant.Components {
		switch chart := component.Chart; {
		case chart == nil && component.Install != nil:
			ref, _ := treeOf(spec) // lacks has read it.
			if err := b.addSigned(c, ref, true); err != nil {
				return err
			}
		case chart == nil || slices.Contains(c.charts, *chart):
		case b.leftOut(*chart):
			c.charts, c.Absent = append(c.charts, *chart), c.Absent+1
		case b.has(chartPath(chart.Digest)):
			if _, err := b.readChecked(chartPath(chart.Digest), chart.Digest, artifact.MaxArchiveSize); err != nil {
				return fmt.Errorf("%s: %w", artifact.ChartRef(*chart), err)
			}
			c.charts = append(c.charts, *chart)
		}
	}
	return nil
}

func (b *Bundle) addSigned(c *contents, ref artifact.Reference, tree bool) error {
	if slices.ContainsFunc(c.items, func(it *item) bool { return it.ref == ref }) {
		return nil
	}
	it, err := b.item(ref)
	if err != nil {
		return err
	}
	it.signed, it.tree = true, tree
	if c.items = append(c.items, it); tree {
		c.Trees++
	} else {
		c.Images++
	}
	return nil
}

// addUnsigned adds the listed images that no index pins, whatever the list calls them, and all referrers.
func (b *Bundle) addUnsigned(c *contents) error {
	for _, image := range b.Images {
		ref, err := b.locate(image.Ref)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(c.items, func(it *item) bool { return it.ref == ref }) {
			continue
		}
		it, err := b.item(ref)
		if err != nil {
			return err
		}
		c.items, c.Unauthenticated.Images = append(c.items, it), append(c.Unauthenticated.Images, image.Ref)
	}
	attached, err := b.attached(c.items)
	for _, it := range attached {
		c.items, c.Unauthenticated.Referrers = append(c.items, it), append(c.Unauthenticated.Referrers, it.ref.String())
	}
	return err
}
