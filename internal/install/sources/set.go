// Package sources joins the repositories of one run into the solver's catalog.
//
// The cluster's Repositories, or those named on the command line, go in. Out come candidates, their
// PackageSources, and clients that can fetch their charts. Each index is loaded at most once, and is
// checked against its trust policy before the solver sees it.
package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// concurrentLoads bounds the indexes that are in memory at once.
const concurrentLoads = 4

// Options say where packages come from.
type Options struct {
	// Store is nil where there is no cluster.
	Store     *store.Store
	Artifacts *artifact.Client
	// Group is the API group.
	Group string
	// AdHoc, highest priority first, takes the place of the cluster's Repositories as the catalog.
	AdHoc []AdHoc
	// Repositories are manifests not yet written. Each replaces the stored one of its name, but keeps the
	// trust state in that one's status.
	Repositories []api.Repository
	// Without names stored Repositories to leave out.
	Without []string
	// Cached uses the index that the cluster last accepted, with no request, if the cache has it. It also
	// uses that index if the server's is refused. It is for the operator, which refreshes on its own
	// schedule.
	Cached bool
	// Patience, if set, says until when the server of a Repository is waited for if the cache will not do.
	Patience func(*api.Repository) time.Time
	// Fresh forbids falling back to an earlier index when the current one cannot be fetched.
	Fresh bool
	// AllowExpired overrides a Repository's own allowExpired if it is longer.
	AllowExpired time.Duration
	// Warn may be nil.
	Warn func(string)
}

// Set is the repositories of one run. Nothing is read until it is needed, and then only once.
// It is a resolve.Catalog, and safe for concurrent use.
type Set struct {
	options Options
	adHoc   []member

	listed  lazy[[]api.Repository]
	stack   lazy[*repo.Stack]
	clients sync.Map // of *lazy[*artifact.Client], by Repository name
	local   sync.Map // of the archives of local content, by digest
}

var _ resolve.Catalog = (*Set)(nil)

// lazy keeps the first result that is not an error.
type lazy[T any] struct {
	mu    sync.Mutex
	done  bool
	value T
}

func (l *lazy[T]) get(compute func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	if !l.done {
		l.value, err = compute()
		l.done = err == nil
	}
	return l.value, err
}

func (l *lazy[T]) peek() (T, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value, l.done
}

// Open makes no request.
func Open(options Options) (*Set, error) {
	if options.Artifacts == nil {
		return nil, errors.New("sources need an artifact client")
	}
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	if options.Store != nil {
		options.Group = cmp.Or(options.Group, options.Store.Group)
	}
	s := &Set{options: options}
	for _, given := range options.AdHoc {
		s.addAdHoc(given)
	}
	return s, nil
}

// Close releases the cached catalogs' files.
func (s *Set) Close() {
	if stack, ok := s.stack.peek(); ok {
		stack.Close()
	}
}

// AdHoc reports whether the catalog is from --repo or --bundle, not the cluster's.
func (s *Set) AdHoc() bool { return len(s.adHoc) > 0 }

// Artifacts returns the client that has no Repository's credentials.
func (s *Set) Artifacts() *artifact.Client { return s.options.Artifacts }

// Repositories lists the cluster's Repositories, highest priority first, as the options amend them.
func (s *Set) Repositories(ctx context.Context) ([]api.Repository, error) {
	return s.listed.get(func() ([]api.Repository, error) {
		var all []api.Repository
		if s.options.Store != nil {
			var err error
			if all, err = s.options.Store.Repositories(ctx); err != nil {
				return nil, err
			}
		}
		all = slices.DeleteFunc(all, func(r api.Repository) bool { return slices.Contains(s.options.Without, r.Name) })
		for _, declared := range s.options.Repositories {
			if i := slices.IndexFunc(all, func(r api.Repository) bool { return r.Name == declared.Name }); i >= 0 {
				all[i].Spec = declared.Spec
			} else {
				declared.UID, declared.Status = "", api.RepositoryStatus{}
				all = append(all, declared)
			}
		}
		slices.SortFunc(all, func(a, b api.Repository) int {
			return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
		})
		return all, nil
	})
}

// Stack loads the catalog's repositories. One that fails to load becomes a layer with an error.
func (s *Set) Stack(ctx context.Context) (*repo.Stack, error) {
	return s.stack.get(func() (*repo.Stack, error) {
		var loads []func() repo.Layer
		for _, m := range s.adHoc {
			loads = append(loads, func() repo.Layer { return s.loadAdHoc(ctx, m) })
		}
		if !s.AdHoc() {
			repositories, err := s.Repositories(ctx)
			if err != nil {
				return nil, err
			}
			for i := range repositories {
				loads = append(loads, func() repo.Layer { return s.loadStored(ctx, &repositories[i], s.options.Cached) })
			}
		}
		stack := &repo.Stack{Layers: make([]repo.Layer, len(loads)), Warn: s.options.Warn}
		var group errgroup.Group
		group.SetLimit(concurrentLoads)
		for i, load := range loads {
			group.Go(func() error {
				stack.Layers[i] = load()
				return ctx.Err()
			})
		}
		err := group.Wait()
		if err == nil && s.AdHoc() {
			// The user named each of these repositories, so a failure to load any of them is an error.
			err = stack.Err()
		}
		if err != nil {
			stack.Close()
			return nil, err
		}
		return stack, nil
	})
}

func (s *Set) load(ctx context.Context, name string, request repo.Request) repo.Layer {
	request.Group, request.Warn = s.options.Group, s.options.Warn
	request.Policy.AllowExpired = max(request.Policy.AllowExpired, s.options.AllowExpired)
	if s.options.Fresh {
		request.Fallback = repo.FallbackNever
	} else if s.options.Cached {
		request.Fallback = repo.FallbackAlways
	}
	loaded, err := repo.Load(ctx, request)
	if err == nil && loaded.Stale != nil {
		s.options.Warn(fmt.Sprintf("repository %s: %v; using the index that was accepted last", name, loaded.Stale))
	}
	if err == nil {
		if expired := Expired(loaded); expired != "" {
			s.options.Warn(fmt.Sprintf("repository %s: %s, and is accepted only because expired metadata is allowed for %s", name, expired, request.Policy.AllowExpired))
		}
	}
	return repo.Layer{Name: name, Loaded: loaded, Err: err}
}

// Versions lists a package's versions in one repository or, if that is "", in the first that has the name.
func (s *Set) Versions(ctx context.Context, name, repository string) (resolve.Offer, error) {
	stack, err := s.Stack(ctx)
	if err != nil {
		return resolve.Offer{}, err
	}
	return stack.Versions(ctx, name, repository)
}

// Providers names the packages that provide a capability.
func (s *Set) Providers(ctx context.Context, capability string) ([]string, error) {
	stack, err := s.Stack(ctx)
	if err != nil {
		return nil, err
	}
	return stack.Providers(ctx, capability)
}

// Names lists every package.
func (s *Set) Names(ctx context.Context) ([]string, error) {
	stack, err := s.Stack(ctx)
	if err != nil {
		return nil, err
	}
	return stack.Names(ctx)
}
