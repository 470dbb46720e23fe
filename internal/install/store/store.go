// Package store reads and writes kubepkg's own objects, settings and CRDs in a cluster.
//
// Typed API objects go in and come out. Reads work on a cluster that has never seen kubepkg, writes use
// strict field validation, and the CRDs are never downgraded.
package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// Namespace holds the Leases and the settings.
const Namespace = api.SystemNamespace

// The plural names of the kinds.
const (
	Packages     = "packages"
	Sources      = "packagesources"
	Revisions    = "packagerevisions"
	Repositories = "repositories"
	Clusters     = "clusters"
	PackageSets  = "packagesets"
)

var plurals = map[string]string{
	"Package": Packages, "PackageSource": Sources, "PackageRevision": Revisions,
	"Repository": Repositories, "Cluster": Clusters, "PackageSet": PackageSets,
}

// Store is safe for concurrent use.
type Store struct {
	Cluster *kube.Cluster
	Group   string
	// Client knows only kubepkg's six kinds. It writes with strict field validation.
	Client client.Client
}

// New makes no request.
func New(cluster *kube.Cluster, group string) (*Store, error) {
	scheme := runtime.NewScheme()
	api.AddToScheme(scheme, group)
	version := api.GroupVersion(group)
	mapper := meta.NewDefaultRESTMapper(nil)
	for kind, plural := range plurals {
		mapper.AddSpecific(version.WithKind(kind), version.WithResource(plural), version.WithResource(kind), meta.RESTScopeRoot)
	}
	plain, err := client.New(cluster.Config, client.Options{HTTPClient: cluster.HTTP, Scheme: scheme, Mapper: mapper})
	if err != nil {
		return nil, fmt.Errorf("set up the client for %s: %w", group, err)
	}
	strict := client.WithFieldValidation(client.WithFieldOwner(plain, kube.FieldManager), metav1.FieldValidationStrict)
	return &Store{Cluster: cluster, Group: group, Client: strict}, nil
}

// Resource is the untyped client of one kind, for watches.
func (s *Store) Resource(plural string) dynamic.ResourceInterface {
	return s.Cluster.Dynamic.Resource(api.GroupVersion(s.Group).WithResource(plural))
}

// Packages lists by name. Like the other lists, it is empty on a cluster without our CRDs.
func (s *Store) Packages(ctx context.Context) ([]api.Package, error) {
	var list api.PackageList
	err := s.List(ctx, &list)
	return list.Items, err
}

// Sources lists the PackageSources.
func (s *Store) Sources(ctx context.Context) ([]api.PackageSource, error) {
	var list api.PackageSourceList
	err := s.List(ctx, &list)
	return list.Items, err
}

// Revisions lists the PackageRevisions of all packages.
func (s *Store) Revisions(ctx context.Context) ([]api.PackageRevision, error) {
	var list api.PackageRevisionList
	err := s.List(ctx, &list)
	return list.Items, err
}

// Repositories lists the Repositories.
func (s *Store) Repositories(ctx context.Context) ([]api.Repository, error) {
	var list api.RepositoryList
	err := s.List(ctx, &list)
	return list.Items, err
}

// List reads all objects of a kind.
func (s *Store) List(ctx context.Context, into client.ObjectList) error {
	err := s.Client.List(ctx, into)
	if apierrors.IsNotFound(err) {
		// Any web server can answer 404. It means "no CRD" only if the server is a cluster.
		_, err = s.Cluster.Version(ctx)
		return err
	}
	if err != nil {
		kind, _ := s.Client.GroupVersionKindFor(into) // An unknown type has already failed the request.
		err = fmt.Errorf("list %s.%s: %w", plurals[strings.TrimSuffix(kind.Kind, "List")], s.Group, err)
	}
	if apierrors.IsForbidden(err) {
		return hint.With(err, state.AskForRights)
	}
	return err
}

// Create makes obj and fills it with what the server stored. Unlike a POST it can be repeated
// after a lost reply, and the server does not delay it for two seconds while the CRD is new.
func (s *Store) Create(ctx context.Context, obj client.Object) error {
	kind, err := s.Client.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	data, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	if err := s.Client.Patch(ctx, obj, client.RawPatch(types.ApplyPatchType, data)); err != nil {
		return fmt.Errorf("create %s %s: %w", kind.Kind, obj.GetName(), err)
	}
	return nil
}

// Delete removes exactly the object that was read. One that is gone or replaced is no error.
func (s *Store) Delete(ctx context.Context, obj client.Object) error {
	uid := obj.GetUID()
	err := s.Client.Delete(ctx, obj, client.Preconditions{UID: &uid})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete %s: %w", s.describe(obj), err)
	}
	return nil
}

func (s *Store) describe(obj client.Object) string {
	kind, _ := s.Client.GroupVersionKindFor(obj) // An unknown type has already failed the request.
	return kind.Kind + " " + obj.GetName()
}

// Objects lists the Packages, PackageSources and PackageRevisions, all at once.
func (s *Store) Objects(ctx context.Context) (state.Objects, error) {
	var objects state.Objects
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if objects.Packages, err = s.Packages(ctx); err == nil {
			objects.CRDDeleted, err = s.crdDeleted(ctx, objects.Packages)
		}
		return err
	})
	group.Go(func() (err error) { objects.Sources, err = s.Sources(ctx); return err })
	group.Go(func() (err error) { objects.Revisions, err = s.Revisions(ctx); return err })
	err := group.Wait()
	return objects, err
}

// OwnedBy is the owner reference that ties a revision or a PackageSource to its Package.
func (s *Store) OwnedBy(pkg *api.Package) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: api.GroupVersion(s.Group).String(), Kind: "Package", Name: pkg.Name, UID: pkg.UID, Controller: new(true)}
}
