package crd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

func ownerOf(crd metav1.Object) release.CRDOwner {
	if pkg := crd.GetAnnotations()[api.AnnotationOwnedBy]; pkg != "" {
		return release.CRDOwner{Group: cmp.Or(crd.GetAnnotations()[release.LabelGroup], api.DefaultGroup), Package: pkg}
	}
	return release.CRDOwner{}
}

// SetOwner marks a CRD that is about to be created, so that Own need not patch it.
func SetOwner(crd *unstructured.Unstructured, pkg release.CRDOwner) {
	object.SetAnnotation(crd, api.AnnotationOwnedBy, pkg.Package)
	if pkg.Group != api.DefaultGroup {
		object.SetAnnotation(crd, release.LabelGroup, pkg.Group)
	}
}

// Owners maps each CRD that a package owns to that package.
func Owners(ctx context.Context, cluster *kube.Cluster) (map[string]release.CRDOwner, error) {
	list, err := cluster.Metadata.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the CRDs: %w", err)
	}
	owners := map[string]release.CRDOwner{}
	for i, crd := range list.Items {
		if owner := ownerOf(&list.Items[i]); owner.Package != "" {
			owners[crd.Name] = owner
		}
	}
	return owners, nil
}

// IsOwnedBy reports whether a CRD, as the server has returned it, is marked as Own would mark it.
func IsOwnedBy(live metav1.Object, pkg release.CRDOwner) bool {
	return live.GetUID() != "" && ownerOf(live) == pkg && live.GetLabels()[release.LabelLeftBy] == ""
}

// Own makes a package the owner of the named CRDs, replacing any other owner. It skips those that do not exist.
func Own(ctx context.Context, cluster *kube.Cluster, pkg release.CRDOwner, names []string) error {
	return eachExisting(ctx, cluster, names, func(crd *metav1.PartialObjectMetadata) error {
		if IsOwnedBy(crd, pkg) {
			return nil
		}
		annotations := map[string]*string{api.AnnotationOwnedBy: &pkg.Package, release.LabelGroup: &pkg.Group}
		if pkg.Group == api.DefaultGroup {
			annotations[release.LabelGroup] = nil
		}
		if owner := ownerOf(crd); owner.Package != "" && owner != pkg {
			// The former owner's release may still list the CRD, and `helm uninstall` would delete it.
			annotations[release.AnnotationResourcePolicy] = new(release.PolicyKeep)
		}
		return mark(ctx, cluster, crd.Name, nil, annotations)
	})
}

// Retain ends a package's ownership of the named CRDs. They stay in the cluster, and another package may own them.
func Retain(ctx context.Context, cluster *kube.Cluster, pkg release.CRDOwner, names []string) error {
	return eachExisting(ctx, cluster, names, func(crd *metav1.PartialObjectMetadata) error {
		if ownerOf(crd) != pkg {
			return nil
		}
		return mark(ctx, cluster, crd.Name, &pkg.Package, map[string]*string{
			api.AnnotationOwnedBy: nil, release.LabelGroup: nil, release.AnnotationResourcePolicy: new(release.PolicyKeep),
		})
	})
}

// Disown is Retain for CRDs whose controller goes on running, so that they still meet requirements.
func Disown(ctx context.Context, cluster *kube.Cluster, pkg release.CRDOwner, names []string) error {
	return eachExisting(ctx, cluster, names, func(crd *metav1.PartialObjectMetadata) error {
		if ownerOf(crd) != pkg {
			return nil
		}
		return mark(ctx, cluster, crd.Name, nil, map[string]*string{api.AnnotationOwnedBy: nil, release.LabelGroup: nil})
	})
}

func eachExisting(ctx context.Context, cluster *kube.Cluster, names []string, do func(*metav1.PartialObjectMetadata) error) error {
	return kube.Each(names, func(_ int, name string) error {
		crd, err := cluster.Metadata.Resource(resource).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			err = do(crd)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s %s: %w", kind.Kind, name, err)
		}
		return nil
	})
}

// mark sets the left-by label and some annotations. A nil value removes its key.
func mark(ctx context.Context, cluster *kube.Cluster, name string, leftBy *string, annotations map[string]*string) error {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{
		"metadata": {"labels": {release.LabelLeftBy: leftBy}, "annotations": annotations},
	})
	if err != nil {
		return err
	}
	_, err = cluster.Metadata.Resource(resource).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	return err
}

// Leftover lists the APIs that only CRDs of removed packages serve, both as "group/version" and as
// "group/version/Kind". No controller handles their objects, so they meet no requirement.
func Leftover(ctx context.Context, cluster *kube.Cluster) ([]string, error) {
	list, err := cluster.Metadata.Resource(resource).List(ctx, metav1.ListOptions{LabelSelector: release.LabelLeftBy})
	if err != nil {
		return nil, fmt.Errorf("list the CRDs: %w", err)
	}
	if len(list.Items) == 0 {
		return nil, nil
	}
	left := map[string]bool{}
	for _, crd := range list.Items {
		left[crd.Name] = true
	}
	apis, err := cluster.APIs(ctx)
	if err != nil {
		return nil, err
	}
	var leftover []string
	inUse := map[string]bool{}
	for _, gvk := range apis.Kinds() {
		if gv := gvk.GroupVersion().String(); left[apis.Mapping(gvk).Resource.GroupResource().String()] {
			leftover = append(leftover, gv, gv+"/"+gvk.Kind)
		} else {
			inUse[gv] = true
		}
	}
	slices.Sort(leftover)
	return slices.DeleteFunc(slices.Compact(leftover), func(name string) bool { return inUse[name] }), nil
}

// CountObjects counts the objects that would be deleted with the named CRD.
func CountObjects(ctx context.Context, cluster *kube.Cluster, name string) (int, error) {
	live, err := cluster.Get(ctx, Named(name))
	if err != nil || live == nil || len(Kinds(live)) == 0 {
		return 0, err
	}
	objects := cluster.Metadata.Resource(Resource(live).WithVersion(readableVersion(live).name))
	count := 0
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := objects.List(kube.WithoutWarnings(ctx), options)
		if err != nil {
			return 0, fmt.Errorf("count the objects of %s: %w", name, err)
		}
		count += len(page.Items)
		if page.RemainingItemCount != nil {
			return count + int(*page.RemainingItemCount), nil
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return count, nil
		}
	}
}
