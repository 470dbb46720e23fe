// Package preflight finds out, before anything is written, why a plan would fail.
//
// The rendered components of a plan go in. Out come each one's problems and warnings, and its objects
// before and after. It sends only reads, dry runs and access reviews.
package preflight

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/replace"
)

// objectsAtOnce is how many objects are being checked at a time, over all components.
const objectsAtOnce = 96

// Input is everything that a plan changes. The checks assume that the plan creates each component's release namespace.
type Input struct {
	Components []Component
	// MayTake is called for each live object that a release would write and does not own yet. Its error is
	// reported as a problem. It is not called for the objects of crds/ directories, or for hooks, which take nothing over.
	MayTake func(ctx context.Context, by release.Ref, live *unstructured.Unstructured) error
	// Delegated, if set, reports whether another program writes the charts' objects, so that the
	// caller needs no rights to them. It is not asked for an administrator.
	Delegated func(ctx context.Context) bool
	// Verbatim says that the backend's controller writes the charts' objects, without our rules for merging and replacing them.
	Verbatim bool
	// Review says that nothing will be written, so that a lack of rights only limits the checks.
	Review bool
	// Group, if set, is the API group of the Packages that the caller must be able to write.
	Group string
	// Facts are read by Run if they are nil.
	Facts *ClusterFacts
}

// Component is one release that changes.
type Component struct {
	release.Ref
	// Rendered is nil for a release that is uninstalled.
	Rendered *release.Rendered
	// Current is nil if there is no release.
	Current     *release.Release
	UpgradeCRDs api.CRDUpgrade
	// Fates are those of the objects that its package gives up.
	Fates prune.List
	// Marked are the objects that a removal leaves in place, and annotates for a later install.
	Marked []*unstructured.Unstructured
	// Follows says that the plan changes something that the component waits for. That may add an API or a
	// namespace, or change what a webhook admits, so such problems are only warnings.
	Follows bool
	// Afresh says that Current is uninstalled first, so that nothing is patched.
	Afresh bool
	// HooksFirst says that a Job or a Pod runs before the objects are written. It may delete what is in their way.
	HooksFirst bool
	// Options are those of the change.
	Options api.RunOptions
}

// Result is what was found for one component.
type Result struct {
	Problems []error
	Warnings []string
	// Objects are all that the component writes, unchanged ones included and hooks left out.
	Objects []Object
	// Replaces are the obstacles that the run removes, and Doubts those that something before it must.
	Replaces, Doubts []*replace.Obstacle
	// NewNamespace says that the release's namespace is known not to exist.
	NewNamespace bool
	// Unchecked says what the rights of a review did not allow.
	Unchecked []string
}

// Object is one object before and after.
type Object struct {
	// Live is nil for an object that is created, and After for one that is deleted.
	Live, After *unstructured.Unstructured
}

// checker holds what the checks need to know about the whole plan.
type checker struct {
	cluster *kube.Cluster
	input   Input
	*ClusterFacts

	// written has every object that a release of the plan holds afterwards.
	written map[object.Key]bool
	// definitions has the CRDs that the plan creates or changes.
	definitions map[schema.GroupKind]*unstructured.Unstructured
	// newRules has the namespaces whose rules of admission the plan changes, and "" if it changes a StorageClass.
	newRules map[string]bool
}

// Run checks all components, and returns a Result for each in the same order. It writes nothing.
// Its error means that the checks could not be made.
func Run(ctx context.Context, cluster *kube.Cluster, input Input) ([]Result, error) {
	if len(input.Components) == 0 {
		return nil, nil
	}
	c := &checker{cluster: cluster, input: input, ClusterFacts: input.Facts}
	if c.ClusterFacts == nil {
		c.ClusterFacts = ReadClusterFacts(ctx, cluster)
	}
	if err := c.reading.Wait(); err != nil {
		return nil, err
	}
	c.noteWritten()
	checks := make([][]*check, len(input.Components))
	for i := range input.Components {
		checks[i] = checksOf(&input.Components[i])
	}

	// Rules go first: the server's answer about an object says little if the plan changes what it is judged by.
	all := slices.Concat(checks...)
	rules := slices.DeleteFunc(slices.Clone(all), func(k *check) bool { return !k.isRule() })
	if err := c.runAll(ctx, rules); err != nil {
		return nil, err
	}
	c.noteRules(rules)
	if err := c.runAll(ctx, slices.DeleteFunc(all, (*check).isRule)); err != nil {
		return nil, err
	}

	delegated := !c.rights.all && input.Delegated != nil && input.Delegated(ctx)
	results := make([]Result, len(checks))
	return results, kube.Each(checks, func(i int, own []*check) error {
		results[i] = gather(own)
		results[i].NewNamespace = c.lacksNamespace(input.Components[i].Namespace)
		if input.Review {
			results[i].Unchecked = uncheckedFor(deniedIn(own))
			return nil
		}
		var needed []right
		if i == 0 {
			needed = intentRights(input.Group)
		}
		if !delegated {
			needed = append(needed, c.releaseRights(&input.Components[i])...)
		}
		denied, err := c.rights.denied(ctx, needed)
		if !delegated {
			denied = slices.Concat(deniedIn(own), denied)
		}
		if len(denied) > 0 {
			results[i].Problems = append(results[i].Problems, lackOfRights(denied))
		}
		return err
	})
}

func deniedIn(checks []*check) (denied []right) {
	for _, k := range checks {
		denied = append(denied, k.denied...)
	}
	return denied
}

func (c *checker) noteWritten() {
	c.written = map[object.Key]bool{}
	for _, component := range c.input.Components {
		if rendered := component.Rendered; rendered != nil {
			c.written[object.NamespaceKey(component.Namespace)] = true
			for _, obj := range slices.Concat(rendered.CRDs, rendered.Hooks, rendered.Objects) {
				c.written[object.KeyOf(obj)] = true
			}
		}
	}
}

func (c *checker) runAll(ctx context.Context, checks []*check) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(objectsAtOnce)
	for _, k := range checks {
		group.Go(func() error { return c.run(ctx, k) })
	}
	return group.Wait()
}

func gather(checks []*check) Result {
	var result Result
	said := map[string]bool{}
	isNew := func(text string) bool {
		repeated := said[text]
		said[text] = true
		return !repeated
	}
	for _, k := range checks {
		for _, problem := range k.problems {
			if isNew(problem.Error()) {
				result.Problems = append(result.Problems, problem)
			}
		}
		for _, warning := range k.warnings {
			if isNew(warning) {
				result.Warnings = append(result.Warnings, warning)
			}
		}
		result.Replaces, result.Doubts = append(result.Replaces, k.replaces...), append(result.Doubts, k.doubts...)
		if k.outcome != (Object{}) {
			result.Objects = append(result.Objects, k.outcome)
		}
	}
	return result
}
