// Package observe reads a cluster as a State.
//
// A store goes in and a state.State comes out, after one round of concurrent requests. Releases are
// read by their labels only. Nothing is written, and a cluster that has never seen kubepkg reads as empty.
// A user who may not list releases in all namespaces takes one more round, for those that the packages name.
package observe

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/backend/builtin"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// State reads all that a plan is made from.
func State(ctx context.Context, from *store.Store) (*state.State, error) {
	var (
		observed    *state.State
		schema      state.Schema
		served      map[string]bool
		unreachable error
	)
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		served, unreachable = servedAPIs(ctx, from)
		return unreachable
	})
	group.Go(func() (err error) { schema, err = from.Schema(groupCtx); return err })
	group.Go(func() (err error) { observed, err = Installed(groupCtx, from); return err })
	if err := group.Wait(); err != nil {
		// Discovery's error says best that the cluster cannot be reached.
		return nil, cmp.Or(unreachable, err)
	}
	observed.Schema, observed.ServedAPIs = schema, served
	return observed, nil
}

// Installed reads the packages with their releases, which is a State without its schema and served APIs.
func Installed(ctx context.Context, from *store.Store) (*state.State, error) {
	r := newReading(ctx, from)
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(r.awaitObjects)
	group.Go(func() (err error) {
		if r.settings, r.settingsStored, err = from.LookUpSettings(groupCtx); err != nil {
			return err
		}
		return r.readReleasesFor(groupCtx, from, r.settings)
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	observed := r.state(from)
	if observed.Settings.BackendName() == r.settings.BackendName() {
		return observed, nil
	}
	// The setting that names the backend was lost, so the wrong one was asked.
	if err := r.readReleasesFor(ctx, from, observed.Settings); err != nil {
		return nil, err
	}
	return r.state(from), nil
}

// Again is Installed for a caller who knows the backend. It reads all that a state.Basis covers.
func Again(ctx context.Context, from *store.Store, lister backend.Backend) (*state.State, error) {
	r := newReading(ctx, from)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(r.awaitObjects)
	group.Go(func() error { return r.readReleases(ctx, lister) })
	group.Go(func() (err error) { r.settings, r.settingsStored, err = from.LookUpSettings(ctx); return err })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return r.state(from), nil
}

// reading is what concurrent requests have brought.
type reading struct {
	// awaitObjects reads objects when it is first called. Other callers wait for that.
	awaitObjects   func() error
	objects        state.Objects
	releases       []release.Summary
	unread         []string
	settings       state.Settings
	settingsStored bool
}

func newReading(ctx context.Context, from *store.Store) *reading {
	r := &reading{}
	r.awaitObjects = sync.OnceValue(func() (err error) { r.objects, err = from.Objects(ctx); return err })
	return r
}

func (r *reading) readReleases(ctx context.Context, lister backend.Backend) (err error) {
	r.releases, r.unread, err = Releases(ctx, lister, func() []string {
		if r.awaitObjects() != nil {
			return nil // The other caller reports it.
		}
		return r.objects.Namespaces()
	})
	return err
}

func (r *reading) readReleasesFor(ctx context.Context, from *store.Store, settings state.Settings) error {
	lister, err := Backend(from, settings)
	if err != nil {
		return err
	}
	return r.readReleases(ctx, lister)
}

func (r *reading) state(from *store.Store) *state.State {
	r.objects.Releases, r.objects.Unread = r.releases, r.unread
	observed := state.New(r.objects)
	if observed.Settings, observed.SettingsStored = r.settings, r.settingsStored; !r.settingsStored {
		observed.RecallSettings(store.Namespace + "/" + from.SettingsName())
	}
	return observed
}

// Records reads kubepkg's own objects alone, which takes fewer rights and requests than a whole State.
func Records(ctx context.Context, from *store.Store) (*state.State, error) {
	objects, err := from.Objects(ctx)
	if err != nil {
		return nil, err
	}
	return state.New(objects), nil
}

// Backend opens the backend that settings name.
func Backend(from *store.Store, settings state.Settings) (backend.Backend, error) {
	return builtin.Open(from.Cluster, from.Group, settings.BackendName())
}

// servedAPIs lists the APIs that can meet an api: capability. The CRDs that a removed package left behind cannot.
func servedAPIs(ctx context.Context, from *store.Store) (map[string]bool, error) {
	var leftover []string
	var listing errgroup.Group
	listing.Go(func() (err error) { leftover, err = crd.Leftover(ctx, from.Cluster); return err })
	apis, err := from.Cluster.APIs(ctx)
	if err := cmp.Or(err, listing.Wait()); err != nil {
		return nil, err
	}
	served := namesOf(apis)
	for _, name := range leftover {
		delete(served, name)
	}
	return served, nil
}

// ImaginedAPIs lists the APIs of a cluster that no server stands behind.
func ImaginedAPIs(ctx context.Context, cluster *kube.Cluster) (map[string]bool, error) {
	apis, err := cluster.APIs(ctx)
	if err != nil {
		return nil, err
	}
	served := namesOf(apis)
	for _, name := range apis.GroupVersions() {
		served[name] = true
	}
	return served, nil
}

func namesOf(apis *kube.APIs) map[string]bool {
	served := map[string]bool{}
	for _, kind := range apis.Kinds() {
		served[kind.GroupVersion().String()] = true
		served[kind.GroupVersion().String()+"/"+kind.Kind] = true
	}
	return served
}
