package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// NotServedError says that the cluster has no such kind in that version.
type NotServedError struct {
	Kind schema.GroupVersionKind
	// Versions are the ones in which the kind is served, best first.
	Versions []string
	// Neighbours are the kinds that the cluster serves in that group and version.
	Neighbours []string
}

func (e *NotServedError) Error() string {
	text := fmt.Sprintf("the cluster does not serve %s in %s", e.Kind.Kind, strings.TrimSuffix(e.Kind.GroupVersion().String(), "/"))
	if len(e.Versions) > 0 {
		text += ", only in " + strings.Join(e.Versions, ", ")
	}
	return text
}

// Hint gives the next step.
func (e *NotServedError) Hint() string {
	if len(e.Versions) > 0 {
		return "choose a version of the package that uses an API which the cluster serves"
	}
	if similar := hint.DidYouMean(e.Kind.Kind, e.Neighbours); similar != "" {
		return similar
	}
	return fmt.Sprintf("install what provides %s first, or have the package require `api:%s`", e.Kind.Kind, e.Kind.GroupVersion())
}

// Unwrap lets meta.IsNoMatchError, which Kubernetes libraries use, recognise the error.
func (e *NotServedError) Unwrap() error {
	return &meta.NoKindMatchError{GroupKind: e.Kind.GroupKind(), SearchedVersions: []string{e.Kind.Version}}
}

// IsNotServed reports whether err is or wraps a NotServedError.
func IsNotServed(err error) bool {
	var notServed *NotServedError
	return errors.As(err, &notServed)
}

// Version returns the server's version, fetched once.
func (c *Cluster) Version(ctx context.Context) (*version.Info, error) {
	return c.version.get(ctx, func(ctx context.Context) (*version.Info, error) {
		info, err := c.discovery().ServerVersionWithContext(ctx)
		return info, c.unreachable(err)
	})
}

// APIs returns what the cluster serves, fetched once until Invalidate. An API whose own server is
// down is left out and is no error.
func (c *Cluster) APIs(ctx context.Context) (*APIs, error) {
	return c.apis.get(ctx, c.fetchAPIs)
}

// Invalidate makes the next use of discovery fetch it again.
func (c *Cluster) Invalidate() { c.apis.forget() }

// Refresh is Invalidate for a process that outlives an upgrade of the cluster: it forgets the version too.
func (c *Cluster) Refresh() {
	c.version.forget()
	c.Invalidate()
}

func (c *Cluster) discovery() discovery.DiscoveryInterfaceWithContext {
	return discovery.ToDiscoveryInterfaceWithContext(c.Typed.Discovery())
}

func (c *Cluster) fetchAPIs(ctx context.Context) (*APIs, error) {
	_, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, c.discovery())
	broken, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && (!partial || ctx.Err() != nil) {
		return nil, c.unreachable(err)
	}
	apis := &APIs{served: map[schema.GroupVersion]kinds{}, broken: broken}
	for _, list := range lists {
		if gv, err := schema.ParseGroupVersion(list.GroupVersion); err == nil && broken[gv] == nil {
			apis.served[gv] = kindsOf(gv, list)
		}
	}
	return apis, nil
}

func (c *Cluster) unreachable(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return hint.With(fmt.Errorf("reach the cluster at %s: %w", c.Config.Host, err),
		"check that it is running, and that --kubeconfig and --context name the right one with valid credentials")
}

// Mapping returns a kind's resource and scope, or a *NotServedError. An empty version stands for the most
// stable and recent one. On a cache miss it asks the server again, since a CRD may have been added.
func (c *Cluster) Mapping(ctx context.Context, gvk schema.GroupVersionKind) (*meta.RESTMapping, error) {
	apis, err := c.APIs(ctx)
	if err != nil {
		return nil, err
	}
	if mapping := apis.Mapping(gvk); mapping != nil {
		return mapping, nil
	}
	switch {
	case c.IsImagined():
	case gvk.Version == "":
		c.Invalidate()
		apis, err = c.APIs(ctx)
	default:
		apis, err = c.probe(ctx, apis, gvk)
	}
	if err != nil {
		return nil, err
	}
	if mapping := apis.Mapping(gvk); mapping != nil {
		return mapping, nil
	}
	return nil, &NotServedError{Kind: gvk, Versions: apis.versionsOf(gvk.GroupKind()), Neighbours: slices.Sorted(maps.Keys(apis.served[gvk.GroupVersion()]))}
}

// NearestMapping is Mapping, but falls back to another version of the kind.
func (c *Cluster) NearestMapping(ctx context.Context, gvk schema.GroupVersionKind) (*meta.RESTMapping, error) {
	mapping, err := c.Mapping(ctx, gvk)
	var notServed *NotServedError
	if errors.As(err, &notServed) && len(notServed.Versions) > 0 {
		return c.Mapping(ctx, gvk.GroupKind().WithVersion(notServed.Versions[0]))
	}
	return mapping, err
}

// probe asks for one group version, which costs far less than all of discovery.
func (c *Cluster) probe(ctx context.Context, apis *APIs, gvk schema.GroupVersionKind) (*APIs, error) {
	gv := gvk.GroupVersion()
	if apis.broken[gv] != nil {
		ctx = WithPatience(ctx, 0)
	}
	list, err := c.discovery().ServerResourcesForGroupVersionWithContext(ctx, gv.String())
	if apierrors.IsNotFound(err) {
		return apis, nil
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("look up the API %s: %w", gv, err), "see `kubectl get apiservice %s.%s`", gv.Version, gv.Group)
	}
	served := kindsOf(gv, list)
	if served[gvk.Kind] == nil {
		return apis, nil
	}
	c.apis.amend(func(current *APIs) *APIs { return current.with(gv, served) })
	return apis.with(gv, served), nil
}

// AwaitServed returns once discovery lists a kind whose CRD is established. The server publishes
// it a moment later, and discovery cannot be watched.
func (c *Cluster) AwaitServed(ctx context.Context, gvk schema.GroupVersionKind) error {
	started := time.Now()
	for attempt := 0; ; attempt++ {
		_, err := c.Mapping(ctx, gvk)
		if !IsNotServed(err) || time.Since(started) > faultPatience || !sleep(ctx, backoff(attempt)) {
			return err
		}
	}
}
