package plan

import (
	"context"
	"maps"
	"sync"

	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// clusterCache reads each release and the CRDs' owners once for a plan. It is the plan's claims.Reader.
type clusterCache struct {
	backend backend.Backend
	cluster *kube.Cluster

	releasesMu sync.Mutex
	releases   map[release.Ref]func() (*release.Release, error)

	ownersMu sync.Mutex
	owners   map[string]release.CRDOwner
}

func (c *clusterCache) Release(ctx context.Context, ref release.Ref) (*release.Release, error) {
	c.releasesMu.Lock()
	if c.releases == nil {
		c.releases = map[release.Ref]func() (*release.Release, error){}
	}
	read, started := c.releases[ref]
	if !started {
		read = sync.OnceValues(func() (*release.Release, error) { return c.backend.Get(ctx, ref, 0) })
		c.releases[ref] = read
	}
	c.releasesMu.Unlock()
	return read()
}

func (c *clusterCache) CRDOwners(ctx context.Context) (map[string]release.CRDOwner, error) {
	c.ownersMu.Lock()
	defer c.ownersMu.Unlock()
	var err error
	if c.owners == nil {
		c.owners, err = crd.Owners(ctx, c.cluster)
	}
	return c.owners, err
}

// adopt takes over the releases that another cache has read, which nothing uses any more.
func (c *clusterCache) adopt(other *clusterCache) {
	if c.releases == nil {
		c.releases = map[release.Ref]func() (*release.Release, error){}
	}
	maps.Copy(c.releases, other.releases)
}
