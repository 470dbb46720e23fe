package operator

import (
	"cmp"
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// clients keeps the connections to registries from one pass to the next.
type clients struct {
	store   *store.Store
	options *Options
	// unusable has what was last said of each registry Secret that cannot be used.
	unusable sync.Map

	mu     sync.Mutex
	client *artifact.Client
	mirror string
	// refreshes has when each refresh under way began, and awaited the Repositories that a pass has asked about since their last one.
	refreshes map[string]time.Time
	awaited   map[string]bool
}

// indexPatience is how long passes wait for an index that the cache lacks, counted from the start of its refresh.
const indexPatience = 3 * time.Second

// refreshing notes that a refresh begins. done reports whether a pass has asked about that Repository meanwhile.
func (c *clients) refreshing(name string) (done func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refreshes[name] = time.Now()
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		defer delete(c.awaited, name)
		delete(c.refreshes, name)
		return c.awaited[name]
	}
}

func (c *clients) patienceFor(repository *api.Repository) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaited[repository.Name] = true
	return cmp.Or(c.refreshes[repository.Name], time.Now()).Add(indexPatience)
}

// sources opens the cluster's repositories. It reads the registry Secrets each time, so a rotated one is used at once.
func (c *clients) sources(ctx context.Context, settings state.Settings, cached bool) (*sources.Set, error) {
	artifacts, err := c.forMirror(settings.Mirror)
	if err != nil {
		return nil, err
	}
	for _, ref := range c.options.RegistrySecrets {
		secret, err := c.store.Cluster.Typed.CoreV1().Secrets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		var access artifact.Access
		if err == nil {
			access, err = sources.AccessFromSecret(secret)
		}
		if err != nil {
			// Public charts can still be fetched.
			if last, _ := c.unusable.Swap(ref, err.Error()); last != err.Error() {
				c.options.Log.Warn("cannot use a --registry-secret, and pulls without it", "secret", ref.Namespace+"/"+ref.Name, "cause", err)
			}
			continue
		}
		c.unusable.Delete(ref)
		artifacts = artifacts.With(access)
	}
	return sources.Open(sources.Options{Store: c.store, Artifacts: artifacts, Group: c.store.Group, Cached: cached, Patience: c.patienceFor})
}

func (c *clients) forMirror(mirror string) (_ *artifact.Client, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil || c.mirror != mirror {
		c.client, err = c.options.Artifacts(mirror)
		c.mirror = mirror
	}
	return c.client, err
}
