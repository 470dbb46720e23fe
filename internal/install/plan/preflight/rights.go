package preflight

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
)

type right struct {
	verb            string
	resource        schema.GroupResource
	namespace, name string
}

// rights checks the caller's permissions with access reviews, and caches the answers.
type rights struct {
	cluster *kube.Cluster
	// all means that the caller is an administrator, so no other access review is needed.
	all     bool
	answers sync.Map
}

func (r *rights) askForAll(ctx context.Context) (err error) {
	r.all, err = r.ask(ctx, right{verb: "*", resource: schema.GroupResource{Group: "*", Resource: "*"}})
	return err
}

func (r *rights) denied(ctx context.Context, needed []right) ([]right, error) {
	if r.all {
		return nil, nil
	}
	var denied []right
	for _, one := range needed {
		anyName := one
		anyName.name = ""
		allowed, err := r.ask(ctx, anyName)
		if err == nil && !allowed && one.verb != "create" {
			allowed, err = r.ask(ctx, one)
		}
		if err != nil {
			return nil, err
		}
		if !allowed {
			denied = append(denied, one)
		}
	}
	return denied, nil
}

func (r *rights) ask(ctx context.Context, one right) (bool, error) {
	answer, _ := r.answers.LoadOrStore(one, sync.OnceValues(func() (bool, error) {
		review, err := r.cluster.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: one.verb, Group: one.resource.Group, Resource: one.resource.Resource, Namespace: one.namespace, Name: one.name,
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			return false, fmt.Errorf("ask the cluster for your rights: %w", err)
		}
		return review.Status.Allowed, nil
	}))
	return answer.(func() (bool, error))()
}

func rightsTo(resource schema.GroupResource, obj *unstructured.Unstructured, verbs ...string) []right {
	needed := make([]right, len(verbs))
	for i, verb := range verbs {
		needed[i] = right{verb: verb, resource: resource, namespace: obj.GetNamespace(), name: obj.GetName()}
	}
	return needed
}

// verbs lists the verbs needed to write the object.
func (k *check) verbs(exists bool) []string {
	verbs := []string{"get"}
	if !exists {
		verbs = append(verbs, "create")
	}
	if exists || k.role == fromCRDs {
		verbs = append(verbs, "patch")
	}
	if k.role == hook {
		verbs = append(verbs, "delete")
	}
	if health.NeedsWatch(k.object) {
		verbs = append(verbs, "list", "watch")
	}
	return verbs
}

// releaseRights lists the permissions needed for the release's namespace and its records.
func (c *checker) releaseRights(component *Component) []right {
	records := schema.GroupResource{Resource: "secrets"}
	if component.Rendered == nil {
		return rightsIn(component.Namespace, records, "list", "update", "delete")
	}
	needed := rightsIn(component.Namespace, records, "list", "create", "update")
	if c.lacksNamespace(component.Namespace) {
		needed = append(needed, rightsIn("", schema.GroupResource{Resource: "namespaces"}, "create")...)
	}
	return needed
}

// intentRights lists the permissions needed to take the Lease and store a plan's Packages.
func intentRights(group string) []right {
	if group == "" {
		return nil
	}
	return slices.Concat(
		rightsIn(api.SystemNamespace, schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}, "create", "update"),
		rightsIn("", schema.GroupResource{Group: group, Resource: "packages"}, "create", "patch"),
		rightsIn("", schema.GroupResource{Group: group, Resource: "packagesources"}, "create", "patch"),
	)
}

func rightsIn(namespace string, resource schema.GroupResource, verbs ...string) []right {
	anyObject := &unstructured.Unstructured{}
	anyObject.SetNamespace(namespace)
	return rightsTo(resource, anyObject, verbs...)
}

func lackOfRights(denied []right) error {
	verbs := map[string][]string{}
	for _, one := range denied {
		what := one.resource.String()
		if one.namespace != "" {
			what += " in " + one.namespace
		}
		if !slices.Contains(verbs[what], one.verb) {
			verbs[what] = append(verbs[what], one.verb)
		}
	}
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(verbs)) {
		parts = append(parts, strings.Join(verbs[what], ", ")+" "+what)
	}
	return hint.With(fmt.Errorf("you lack the rights to %s", strings.Join(parts, "; ")), "ask the cluster's administrator for them, or use another --context")
}

func uncheckedFor(denied []right) (unchecked []string) {
	for _, one := range denied {
		switch one.verb {
		case "get":
			unchecked = append(unchecked, fmt.Sprintf("you may not read %s, so changes to those are not shown", one.resource))
		case "create", "patch":
			unchecked = append(unchecked, "you may not write, so the server has made no dry run, and its validation, defaults and admission rules are not applied")
		}
	}
	return unchecked
}
