package kube

import (
	"context"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// MayWriteAny reports whether a service account may change any of some objects. It says yes if the server will not tell.
func (c *Cluster) MayWriteAny(ctx context.Context, namespace, account string, objects []*unstructured.Unstructured) bool {
	return slices.ContainsFunc(objects, func(obj *unstructured.Unstructured) bool {
		mapping, err := c.NearestMapping(ctx, obj.GroupVersionKind())
		if err != nil {
			return true
		}
		return slices.ContainsFunc([]string{"update", "patch"}, func(verb string) bool {
			allowed, err := c.review(ctx, authorizationv1.SubjectAccessReviewSpec{
				User:   "system:serviceaccount:" + namespace + ":" + account,
				Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: verb, Group: mapping.Resource.Group, Resource: mapping.Resource.Resource, Namespace: obj.GetNamespace(), Name: obj.GetName(),
				},
			})
			return allowed || err != nil
		})
	})
}

// review asks within the object's namespace if it has one, which that namespace's administrator may do.
func (c *Cluster) review(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec) (allowed bool, _ error) {
	client, namespace := c.Typed.AuthorizationV1(), spec.ResourceAttributes.Namespace
	if namespace == "" {
		answer, err := client.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	}
	question := &authorizationv1.LocalSubjectAccessReview{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: spec}
	answer, err := client.LocalSubjectAccessReviews(namespace).Create(ctx, question, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed, err
}
