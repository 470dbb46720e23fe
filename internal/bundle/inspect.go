package bundle

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
)

// Inventory is the bundle's own word on its contents, with their sizes. Nothing in it is verified.
type Inventory struct {
	Created time.Time `json:"created"`
	// Since is the date of the bundle that this one adds to.
	Since        time.Time         `json:"since,omitzero"`
	Size         int64             `json:"size"`
	Repositories []SizedRepository `json:"repositories"`
	Packages     []Package         `json:"packages"`
	Charts       []SizedChart      `json:"charts"`
	Trees        []SizedTree       `json:"trees"`
	Images       []SizedImage      `json:"images"`
	// Platforms is empty if the images have all of theirs.
	Platforms Platforms `json:"platforms,omitempty"`
	Referrers int       `json:"referrers"`
}

// A size counts the bytes in this bundle. A layer that images share counts for each.
type (
	SizedRepository struct {
		Repository
		Size int64 `json:"size"`
	}
	SizedChart struct {
		api.Chart
		Size int64 `json:"size"`
	}
	SizedTree struct {
		Tree
		Size int64 `json:"size"`
	}
	SizedImage struct {
		Image
		Size int64 `json:"size"`
	}
)

// MirrorRepositories names the repositories that an import pushes to, as the registry of an oci://
// mirror knows them. If mirror is "", the names are relative to it.
func (b *Bundle) MirrorRepositories(mirror string) ([]string, error) {
	items, err := b.listed()
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", b.Path, err)
	}
	_, root, _ := strings.Cut(strings.TrimPrefix(mirror, "oci://"), "/")
	names := []string{}
	for _, chart := range b.Charts {
		if !chart.IsStored() {
			names = append(names, path.Join(root, artifact.MirrorPath(chart.Repository), artifact.MirrorPath(chart.Name)))
		}
	}
	for _, it := range items {
		names = append(names, path.Join(root, artifact.MirrorPath(it.ref.Name())))
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Inspect lists the contents.
func (b *Bundle) Inspect() (*Inventory, error) {
	items, err := b.listed()
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", b.Path, err)
	}
	inventory := &Inventory{
		Created: b.Created, Size: b.Size, Packages: b.Packages, Referrers: len(items) - len(b.Images) - len(b.Trees),
		Platforms: b.Platforms, Charts: []SizedChart{}, Trees: []SizedTree{}, Images: []SizedImage{},
	}
	if b.since != nil {
		inventory.Since = b.since.Created
	}
	for _, r := range b.Repositories {
		sized := SizedRepository{Repository: r}
		for name, entry := range b.entries {
			if strings.HasPrefix(name, repositoryPath(r.Name)+"/") {
				sized.Size += entry.size
			}
		}
		inventory.Repositories = append(inventory.Repositories, sized)
	}
	for _, chart := range b.Charts {
		inventory.Charts = append(inventory.Charts, SizedChart{chart, b.entries[chartPath(chart.Digest)].size})
	}
	for i, it := range items[:len(b.Images)+len(b.Trees)] {
		size := b.sizeOf((&contents{items: []*item{it}}).blobs())
		for _, manifest := range it.manifests {
			size += manifest.Size
		}
		if i < len(b.Images) {
			inventory.Images = append(inventory.Images, SizedImage{b.Images[i], size})
		} else {
			inventory.Trees = append(inventory.Trees, SizedTree{b.Trees[i-len(b.Images)], size})
		}
	}
	return inventory, nil
}
