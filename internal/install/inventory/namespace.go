package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// findContents reads what is in each namespace that may go. One that cannot be read counts as occupied.
func findContents(ctx context.Context, cluster *kube.Cluster, in *prune.Input) (warnings []string) {
	for i, c := range in.Candidates {
		_, inherited := in.Heirs[c.Key()]
		name := c.Live.GetName()
		if !object.IsNamespace(c.Live) || inherited || in.Occupied[name] || name == c.From.Namespace {
			continue
		}
		var err error
		if in.Candidates[i].Contents, err = cluster.Contents(ctx, name, prune.CanOccupy); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			in.Occupied[name], warnings = true, append(warnings, fmt.Sprintf("the namespace %s is kept, since some of its objects cannot be read: %s", name, cause))
		}
	}
	return warnings
}

// Newcomer names what has come into a namespace since a plan listed it for deletion, or returns "".
// now and releases are as the cluster is now. leaving reports whether a package is the one that gives up the namespace, or is removed with it.
func Newcomer(ctx context.Context, cluster *kube.Cluster, now *state.State, releases Releases, listed prune.Entry, leaving func(pkg string) bool) (string, error) {
	namespace := listed.Live.GetName()
	claims, err := Claims(ctx, cluster, namespace)
	if err != nil {
		return "", err
	}
	for _, claim := range claims {
		if key := object.KeyOf(claim); !slices.Contains(listed.Takes, key) {
			return key.String(), nil
		}
	}
	for _, record := range now.Installed() {
		if leaving(record.Name) {
			continue
		}
		if uses, err := usesNamespace(ctx, releases, record, namespace); uses || err != nil {
			return "the package " + record.Name, err
		}
	}
	return "", nil
}

func usesNamespace(ctx context.Context, releases Releases, record *state.Record, namespace string) (bool, error) {
	// A revision is recorded before any of its releases.
	if latest := record.Latest(); latest != nil {
		if slices.ContainsFunc(latest.Spec.Components, func(c api.RevisionComponent) bool { return c.Namespace == namespace }) {
			return true, nil
		}
	}
	for _, summary := range record.Releases {
		rel, err := releases(ctx, summary.Ref)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(rel.InEffect(), func(obj *unstructured.Unstructured) bool { return obj.GetNamespace() == namespace }) {
			return true, nil
		}
	}
	return false, nil
}
