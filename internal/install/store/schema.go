package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// Schema says how our CRDs stand, and refuses those of another project that have their names.
func (s *Store) Schema(ctx context.Context) (state.Schema, error) {
	names := slices.Sorted(maps.Values(plurals))
	foreign := make([]string, len(names))
	states := make([]state.Schema, len(names))
	group, ctx := errgroup.WithContext(ctx)
	for i, plural := range names {
		group.Go(func() error {
			crd, err := s.Cluster.Metadata.Resource(kube.CRDResource).Get(ctx, plural+"."+s.Group, metav1.GetOptions{})
			switch {
			case apierrors.IsNotFound(err):
				states[i] = state.SchemaMissing
			case err != nil:
				return fmt.Errorf("read kubepkg's CRDs: %w", err)
			case s.isVanishing(ctx, plural, crd):
				states[i] = state.SchemaMissing
			case outdated(crd):
				states[i] = state.SchemaOlder
				whole, err := s.Cluster.Dynamic.Resource(kube.CRDResource).Get(ctx, crd.Name, metav1.GetOptions{})
				if err != nil {
					return fmt.Errorf("read kubepkg's CRDs: %w", err)
				}
				if isForeign(whole) {
					foreign[i] = crd.Name
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	if foreign = slices.DeleteFunc(foreign, func(name string) bool { return name == "" }); len(foreign) > 0 {
		return "", foreignError(foreign...)
	}
	return slices.Max(states), nil
}

// KindIsGoing reports whether the CRD of one of our kinds is being deleted, or is gone. The server marks a CRD
// before it deletes any of its objects, so asking after one was seen to go cannot miss that.
func (s *Store) KindIsGoing(ctx context.Context, plural string) (bool, error) {
	crd, err := s.Cluster.Metadata.Resource(kube.CRDResource).Get(ctx, plural+"."+s.Group, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("read kubepkg's CRDs: %w", err)
	}
	return crd.DeletionTimestamp != nil, nil
}

// isVanishing reports whether a CRD of ours is being deleted, and no Package holds that up. The server needs some seconds more for it.
func (s *Store) isVanishing(ctx context.Context, plural string, crd metav1.Object) bool {
	if crd.GetDeletionTimestamp() == nil || plural != Packages {
		return crd.GetDeletionTimestamp() != nil
	}
	left, err := s.Resource(Packages).List(ctx, metav1.ListOptions{Limit: 1})
	return apierrors.IsNotFound(err) || err == nil && len(left.Items) == 0
}

func outdated(crd metav1.Object) bool {
	number, err := strconv.Atoi(crd.GetAnnotations()[api.AnnotationSchema])
	return err != nil || number < api.SchemaNumber
}

// EnsureCRDs installs our CRDs, or upgrades older ones, and waits until they are served.
func (s *Store) EnsureCRDs(ctx context.Context) error {
	schema, err := s.Schema(ctx)
	if err != nil {
		return err
	}
	return s.EnsureCRDsFrom(ctx, schema)
}

// EnsureCRDsFrom is EnsureCRDs for a caller that has already read their state, which may be stale.
func (s *Store) EnsureCRDsFrom(ctx context.Context, schema state.Schema) error {
	if schema == state.SchemaCurrent {
		return nil
	}
	crds, err := api.CRDs(s.Group)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, crd := range crds {
		group.Go(func() error {
			live, err := s.writeCRD(ctx, crd, schema == state.SchemaMissing)
			if err == nil && crd.Spec.Names.Plural == Packages {
				group.Go(func() error { s.warnOfDeletions(ctx, live); return nil })
			}
			if err == nil && !established(live) {
				err = kube.FollowObject(ctx, s.Cluster.CRDs, live, established)
			}
			if apierrors.IsForbidden(err) {
				err = hint.With(err, "have an administrator run `kubepkg crds | kubectl apply --server-side -f -`")
			}
			if err != nil {
				return fmt.Errorf("install the CRD %s: %w", crd.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// writeCRD returns the stored CRD. One that is likely missing is not read first.
func (s *Store) writeCRD(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, likelyMissing bool) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
	if err != nil {
		return nil, err
	}
	want := &unstructured.Unstructured{Object: content}
	resource := s.Cluster.CRDs
	if likelyMissing {
		if live, err := resource.Create(ctx, want, metav1.CreateOptions{}); err == nil {
			return live, nil
		}
	}
	for attempt := 0; ; attempt++ {
		live, err := resource.Get(ctx, crd.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			live, err = resource.Create(ctx, want, metav1.CreateOptions{})
		case err == nil && s.isVanishing(ctx, crd.Spec.Names.Plural, live):
			uid := live.GetUID()
			if err = kube.FollowObject(ctx, resource, live, func(now *unstructured.Unstructured) bool { return now == nil || now.GetUID() != uid }); err == nil {
				live, err = resource.Create(ctx, want, metav1.CreateOptions{})
			}
		case err == nil && isForeign(live):
			return nil, foreignError(crd.Name)
		case err == nil && outdated(live):
			annotations := map[string]string{}
			maps.Copy(annotations, live.GetAnnotations())
			maps.Copy(annotations, crd.Annotations)
			// An earlier kubepkg's chart may have installed the CRD, and uninstalling that chart must not delete it.
			annotations[release.AnnotationResourcePolicy] = release.PolicyKeep
			live.SetAnnotations(annotations)
			live.Object["spec"] = content["spec"]
			live, err = resource.Update(ctx, live, metav1.UpdateOptions{})
		}
		if raced := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err); !raced || attempt == maxConflicts {
			return live, err
		}
	}
}

func established(crd *unstructured.Unstructured) bool {
	if crd == nil {
		return false
	}
	condition, _ := kube.ConditionOf(crd, string(apiextensionsv1.Established))
	return condition.Status == "True"
}
