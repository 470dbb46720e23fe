package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan/rbac"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Access is what the RBAC objects of a change grant.
type Access struct {
	Granted []rbac.Grant `json:"granted,omitempty"`
	// Added is what its releases do not grant yet.
	Added []rbac.Grant `json:"added,omitempty"`
	// Undeclared goes beyond the package's permissions.
	Undeclared []rbac.Grant `json:"undeclared,omitempty"`
}

// checkAccess finds what each change grants. With strict permissions, granting more than declared is a problem.
func (b *builder) checkAccess(ctx context.Context) {
	_ = kube.Each(b.plan.Changes, func(_ int, change *Change) error {
		if !slices.ContainsFunc(change.AllSteps(), func(step *Step) bool { return step.Rendered != nil }) {
			return nil
		}
		var err error
		switch change.Access, err = b.accessOf(ctx, change); {
		case err != nil && len(change.Problems) == 0:
			change.fail(err)
		case b.plan.strictPermissions && len(change.Access.Undeclared) > 0:
			change.fail(b.plan.undeclaredError(change.Access.Undeclared))
		}
		return nil
	})
}

func (b *builder) accessOf(ctx context.Context, change *Change) (Access, error) {
	var before, after []*unstructured.Unstructured
	var namespaces []string
	for _, step := range change.AllSteps() {
		namespaces = append(namespaces, step.Spec.Namespace)
		if step.Current == nil && step.Rendered == nil {
			continue
		}
		current, err := b.plan.cluster.Release(ctx, step.Spec.Ref)
		if err != nil {
			return Access{}, err
		}
		if current != nil && current.Status != release.Uninstalled {
			before = slices.Concat(before, current.Objects, release.ObjectsOf(current.Hooks))
		}
		switch {
		case step.Rendered.Complete():
			after = slices.Concat(after, step.Rendered.Objects, step.Rendered.Hooks)
		case current != nil:
			after = append(after, current.Objects...)
		}
	}
	granted, errAfter := rbac.Granted(ctx, b.store.Cluster, after)
	had, errBefore := rbac.Granted(ctx, b.store.Cluster, before)
	if err := errors.Join(errAfter, errBefore); err != nil {
		return Access{}, err
	}
	declared := change.Target.Source.Spec.Permissions
	return Access{Granted: granted, Added: rbac.Added(had, granted), Undeclared: rbac.Undeclared(granted, declared, namespaces)}, nil
}

func (p *Plan) undeclaredError(grants []rbac.Grant) error {
	lines := []string{"it grants more than it declares:"}
	for _, grant := range grants {
		lines = append(lines, "  "+grant.String())
	}
	wayOut := "leave out --strict-permissions"
	if p.Settings.StrictPermissions {
		wayOut = "turn the check off for the cluster with --strict-permissions=never"
	}
	return hint.With(errors.New(strings.Join(lines, "\n")), "have its maintainer add these to spec.permissions, or %s", wayOut)
}
