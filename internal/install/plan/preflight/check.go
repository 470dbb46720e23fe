package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/replace"
)

// role says which part of a release an object belongs to.
type role int

const (
	member role = iota
	hook
	// fromCRDs is an object of a crds/ directory.
	fromCRDs
	// dropped is an object of the release that is deleted.
	dropped
	// marked is an object that a removal leaves in place, and annotates.
	marked
)

// check is one object of one component, and what was found.
type check struct {
	component *Component
	role      role
	object    *unstructured.Unstructured
	previous  []*unstructured.Unstructured

	problems []error
	warnings []string
	denied   []right
	outcome  Object
	// replaces and doubts are as in a Result.
	replaces, doubts []*replace.Obstacle
	// redefines says that the object is a CRD which the plan creates or changes.
	redefines bool
}

func checksOf(component *Component) []*check {
	var checks []*check
	previous := component.Current.Manifests()
	add := func(r role, objects []*unstructured.Unstructured) {
		for _, obj := range objects {
			k, key := &check{component: component, role: r, object: obj}, object.KeyOf(obj)
			handed, _ := component.Fates.HandedTo(component.Ref, key)
			k.previous = slices.Concat(previous[key], handed)
			checks = append(checks, k)
		}
	}
	if rendered := component.Rendered; rendered != nil {
		add(fromCRDs, rendered.CRDs)
		add(member, rendered.Objects)
		if !component.Options.NoHooks {
			add(hook, rendered.Hooks)
		}
	}
	add(dropped, component.Fates.From(component.Ref).With(prune.Delete).Objects())
	add(marked, component.Marked)
	return checks
}

func (k *check) warnf(format string, args ...any) {
	k.warnings = append(k.warnings, fmt.Sprintf(format, args...))
}

func (k *check) note(warnings []string, problem error) {
	if k.warnings = append(k.warnings, warnings...); problem != nil {
		k.problems = append(k.problems, problem)
	}
}

// unlessMended records a problem, or only a warning if an earlier step of the plan may resolve it.
func (k *check) unlessMended(err error) {
	if k.component.Follows {
		k.warnf("%v; an earlier step of the plan must change that", err)
	} else {
		k.refuse(err)
	}
}

// refuse records a problem that the server would have too, or only a warning if the dry run is skipped.
func (k *check) refuse(err error) {
	if k.component.Options.SkipDryRun {
		k.warnf("%v", err)
	} else {
		k.problems = append(k.problems, err)
	}
}

func (c *checker) run(ctx context.Context, k *check) error {
	switch k.role {
	case dropped:
		return c.checkRights(ctx, k, "get", "delete")
	case marked:
		return c.checkRights(ctx, k, "patch")
	}
	resource, served, err := c.resourceOf(ctx, k)
	if err != nil {
		return err
	}
	namespace := k.object.GetNamespace()
	inPlace := namespace == "" || !c.lacksNamespace(namespace)
	if !inPlace && !c.written[object.NamespaceKey(namespace)] {
		missing := fmt.Errorf("the chart puts objects in the namespace %s, which does not exist", namespace)
		if k.component.HooksFirst {
			k.warnf("%v; a hook must make it", missing)
		} else {
			k.unlessMended(hint.With(missing, "create it with `kubectl create namespace %s`", namespace))
		}
	}
	change := merge.Change{Previous: k.previous, Desired: k.object, Verbatim: c.input.Verbatim, SparesKept: k.role == member}
	change.Autoscaled = merge.Autoscalers(ctx, c.cluster, k.component.Current.InEffect(), k.component.Rendered.Objects)
	if served && inPlace && k.object.GetName() != "" {
		change.Live, err = c.cluster.Get(ctx, k.object)
		if apierrors.IsForbidden(err) {
			if k.denied = append(k.denied, rightsTo(resource, k.object, "get")...); c.input.Review {
				return nil
			}
		} else if err != nil {
			k.unlessMended(err)
			return context.Cause(ctx)
		}
	}
	if k.role == fromCRDs && !k.writesCRD(change.Live) {
		return nil
	}
	if !resource.Empty() {
		denied, err := c.rights.denied(ctx, rightsTo(resource, k.object, k.verbs(change.Live != nil && k.role != hook)...))
		if k.denied = append(k.denied, denied...); err != nil {
			return err
		}
	}
	if k.role == member && change.Live != nil && release.HolderOf(change.Live) != k.component.Ref && !k.component.Current.Made(change.Live) && c.input.MayTake != nil {
		if err := c.input.MayTake(ctx, k.component.Ref, change.Live); err != nil {
			k.problems = append(k.problems, err)
			return nil
		}
	}
	k.redefines = object.IsCRD(k.object) && (change.Live == nil || !crd.Equal(k.object, change.Live))
	switch {
	case k.role == hook && change.Live != nil:
		k.note(crd.CheckHook(ctx, c.cluster, k.component.Ref, k.object, change.Live))
	case k.redefines:
		k.note(crd.Check(ctx, c.cluster, k.object, change.Live))
	}

	var after *unstructured.Unstructured
	if definition := c.definitions[k.object.GroupVersionKind().GroupKind()]; definition != nil {
		k.checkSchema(definition)
	} else if served && len(k.denied) == 0 && len(k.problems) == 0 {
		after = c.try(ctx, k, change, inPlace)
	}
	if len(k.replaces) > 0 && k.replaces[0].InPlace() {
		denied, err := c.rights.denied(ctx, rightsTo(resource, k.object, "delete", "create"))
		if k.denied = append(k.denied, denied...); err != nil {
			return err
		}
	}
	k.settle(change, after)
	return context.Cause(ctx)
}

// resourceOf finds the object's resource, and whether it is served today. It is empty if nothing will serve it.
func (c *checker) resourceOf(ctx context.Context, k *check) (_ schema.GroupResource, served bool, _ error) {
	gvk := k.object.GroupVersionKind()
	if definition := c.definitions[gvk.GroupKind()]; definition != nil {
		if !slices.Contains(crd.Kinds(definition), gvk) {
			k.problems = append(k.problems, fmt.Errorf("%s: the plan's CRD %s does not serve version %s", object.KeyOf(k.object), definition.GetName(), gvk.Version))
		}
		apis, err := c.cluster.APIs(ctx)
		if err != nil {
			return schema.GroupResource{}, false, err
		}
		return crd.Resource(definition), apis.Mapping(gvk.GroupKind().WithVersion("")) != nil, nil
	}
	mapping, err := c.cluster.Mapping(ctx, gvk)
	switch {
	case err == nil:
		return mapping.Resource.GroupResource(), true, nil
	case !kube.IsCustom(gvk.Group):
		k.problems = append(k.problems, fmt.Errorf("%s: %w", object.KeyOf(k.object), err))
	case k.role == hook:
		// The release's own operator may register the kind before its later hooks run.
		k.warnf("hook %s: %v", object.KeyOf(k.object), err)
	default:
		k.unlessMended(fmt.Errorf("%s: %w", object.KeyOf(k.object), err))
	}
	return schema.GroupResource{}, false, context.Cause(ctx)
}

// writesCRD reports whether an object of crds/ is written, and warns if it is skipped though it differs.
func (k *check) writesCRD(live *unstructured.Unstructured) bool {
	component := k.component
	firstInstall := component.Current == nil || !component.Current.Upgrades()
	const remedy = "set upgradeCRDs: CreateReplace on the component to apply it, or the API server drops the new fields from your objects"
	switch same := live != nil && crd.Equal(k.object, live); {
	case crd.Writes(component.UpgradeCRDs, firstInstall, live != nil):
		return !same
	case live == nil:
		k.warnf("%s is new in the chart's crds/ and is skipped; %s", object.KeyOf(k.object), remedy)
	case !same:
		k.warnf("%s differs from the one in the chart's crds/, which is skipped; %s", object.KeyOf(k.object), remedy)
	}
	return false
}

func (k *check) checkSchema(definition *unstructured.Unstructured) {
	var violations []string
	for _, violation := range crd.Violations(definition, k.object) {
		// A mutating webhook may fill in a required field.
		if strings.HasSuffix(violation, " is required") {
			k.warnf("%s: %s", object.KeyOf(k.object), violation)
		} else {
			violations = append(violations, violation)
		}
	}
	if len(violations) > 0 {
		k.refuse(hint.With(fmt.Errorf("%s does not fit its CRD: %s", object.KeyOf(k.object), strings.Join(violations, "; ")), skipIfAccepted))
	}
}

// settle records the object before and after, for a diff. A new object is shown as its chart rendered it.
func (k *check) settle(change merge.Change, after *unstructured.Unstructured) {
	if k.role == hook {
		return
	}
	if after == nil || change.Live == nil {
		var err error
		if after, err = change.Predict(); err != nil {
			after = change.Desired
		}
	}
	k.outcome = Object{Live: change.Live, After: after}
	k.note(change.Warnings(after), nil)
}

func (c *checker) checkRights(ctx context.Context, k *check, verbs ...string) error {
	mapping, err := c.cluster.NearestMapping(ctx, k.object.GroupVersionKind())
	if err != nil {
		k.problems = append(k.problems, err)
		return context.Cause(ctx)
	}
	k.denied, err = c.rights.denied(ctx, rightsTo(mapping.Resource.GroupResource(), k.object, verbs...))
	return err
}
