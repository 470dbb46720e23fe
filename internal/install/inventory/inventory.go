// Package inventory reads what package prune needs to decide.
//
// What a plan does to each release goes in. For each change, the live objects that it gives up come out,
// with the data that depends on them and the releases that have them afterwards. Nothing is written. A
// change that gives up nothing costs no request beyond reading its own releases.
package inventory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/claims"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// Releases reads the newest revision of a release. It returns nil if there is none.
type Releases func(ctx context.Context, ref release.Ref) (*release.Release, error)

// Rewrite is what a release consists of once it is applied or restored.
type Rewrite struct {
	Objects []*unstructured.Unstructured
	// Partial says that Objects lack the chart's own.
	Partial bool
}

// Change is what is done to the releases of one package.
type Change struct {
	Package   string
	Rewritten map[release.Ref]Rewrite
	Dropped   []release.Ref
	Leftovers []state.Leftover
	// CRDs are those that a removal is asked to delete.
	CRDs []string
	// KeepsData says that the data of the dropped releases stays, and so must the namespaces that it is in.
	KeepsData bool
}

// OfRollback is the Change of a rollback.
func OfRollback(record *state.Record, rollback *claims.Rollback) Change {
	change := Change{Package: record.Name, Rewritten: map[release.Ref]Rewrite{}, Leftovers: record.Leftovers()}
	for ref, restored := range rollback.Restored {
		change.Rewritten[ref] = Rewrite{Objects: restored.Objects, Partial: restored.Partial}
	}
	for _, drop := range rollback.Drops {
		change.Dropped = append(change.Dropped, drop.Ref)
	}
	return change
}

// Inventory answers for one plan, and is safe for concurrent use.
type Inventory struct {
	cluster  *kube.Cluster
	releases Releases
	ours     []release.Summary
	changes  []Change

	once    sync.Once
	staying staying
}

// New takes all of our releases, and all the changes that are planned or under way.
func New(cluster *kube.Cluster, releases Releases, ours []release.Summary, changes []Change) *Inventory {
	return &Inventory{cluster: cluster, releases: releases, ours: ours, changes: changes}
}

// Take reads what one of the changes gives up. The caller adds what was said about data.
func (inv *Inventory) Take(ctx context.Context, change Change) (in prune.Input, warnings []string, err error) {
	if in.Candidates, err = inv.givenUp(ctx, change); err != nil {
		return in, nil, err
	}
	if in.Candidates, err = readLive(ctx, inv.cluster, in.Candidates); err != nil || len(in.Candidates) == 0 {
		return in, nil, err
	}
	inv.once.Do(func() { inv.staying = inv.readStaying(ctx) })
	for _, failure := range inv.staying.unread {
		if failure.Package == change.Package {
			return in, nil, failure.err
		}
		// Another package's damaged record must not block this one. The live marks still protect what it holds.
		warnings = append(warnings, fmt.Sprintf("could not check whether %s still uses the objects to delete: %v", failure.Package, failure.err))
	}
	in.Heirs, in.Used, in.Occupied, in.Uninstalled = inv.staying.heirs, inv.staying.used, inv.occupied(ctx, change.Package), inv.staying.uninstalled
	warnings = append(warnings, findContents(ctx, inv.cluster, &in)...)
	unseen, err := findData(ctx, inv.cluster, in.Candidates, in.Heirs)
	return in, append(warnings, unseen...), err
}

// givenUp lists the candidates by their manifests, each of which stands in for the live object.
func (inv *Inventory) givenUp(ctx context.Context, change Change) ([]prune.Candidate, error) {
	var candidates []prune.Candidate
	for _, ref := range slices.Concat(slices.SortedFunc(maps.Keys(change.Rewritten), release.Ref.Compare), change.Dropped) {
		current, err := inv.releases(ctx, ref)
		if err != nil {
			return nil, err
		}
		if rewrite, stays := change.Rewritten[ref]; stays {
			candidates = append(candidates, droppedBy(current, rewrite)...)
		} else {
			candidates = append(candidates, allOf(current)...)
		}
	}
	for _, left := range change.Leftovers {
		key := object.KeyOf(left.Object)
		if i := slices.IndexFunc(candidates, func(c prune.Candidate) bool { return c.From == left.From && c.Key() == key }); i >= 0 {
			candidates[i].Leftover = true
			continue
		}
		if slices.ContainsFunc(candidates, func(c prune.Candidate) bool { return c.Spared && c.Key() == key }) {
			// A hook has made the leftover its own.
			continue
		}
		takenBack, err := inv.takesBack(ctx, change, left)
		if err != nil {
			return nil, err
		}
		if !takenBack {
			candidates = append(candidates, prune.Candidate{Live: left.Object, From: left.From, Leftover: true})
		}
	}
	for _, name := range change.CRDs {
		candidates = append(candidates, prune.Candidate{Live: crd.Named(name)})
	}
	return candidates, nil
}

// takesBack reports whether the release that left an object has it again afterwards.
func (inv *Inventory) takesBack(ctx context.Context, change Change, left state.Leftover) (bool, error) {
	rewrite, rewritten := change.Rewritten[left.From]
	objects := rewrite.Objects
	if !rewritten && !slices.Contains(change.Dropped, left.From) || rewrite.Partial {
		current, err := inv.releases(ctx, left.From)
		if err != nil {
			return false, err
		}
		objects = current.InEffect()
	}
	return object.ByKey(objects)[object.KeyOf(left.Object)] != nil, nil
}

// droppedBy lists what a release has and its rewrite has not.
func droppedBy(current *release.Release, rewrite Rewrite) []prune.Candidate {
	stays := object.ByKey(rewrite.Objects)
	return slices.DeleteFunc(candidatesOf(current), func(c prune.Candidate) bool {
		return stays[c.Key()] != nil || rewrite.Partial && !release.Describes(c.Live)
	})
}

// allOf lists what a release that is uninstalled has, with the data that its hooks have made.
func allOf(current *release.Release) []prune.Candidate {
	if current == nil || current.Status == release.Uninstalled {
		return nil
	}
	candidates := candidatesOf(current)
	for i := range candidates {
		candidates[i].Spared = candidates[i].Spared || current.KeptOnUninstall[candidates[i].Key()]
	}
	for _, hook := range current.Hooks {
		isListed := func(c prune.Candidate) bool { return c.Key() == object.KeyOf(hook.Object) }
		if object.IsData(hook.Object) && hook.Object.GetName() != "" && !slices.ContainsFunc(candidates, isListed) {
			candidates = append(candidates, prune.Candidate{Live: hook.Object, Spared: true})
		}
	}
	return candidates
}

// candidatesOf leaves out CRDs, which never go with a release.
func candidatesOf(current *release.Release) []prune.Candidate {
	var candidates []prune.Candidate
	for key, manifests := range object.AllByKey(current.InEffect()) {
		if newest := manifests[len(manifests)-1]; key.Name != "" && !object.IsCRD(newest) {
			candidates = append(candidates, prune.Candidate{Live: newest, From: current.Ref, Manifests: manifests, Spared: release.IsKept(newest)})
		}
	}
	return candidates
}

// readLive replaces each stand-in with the live object. It leaves out those that are gone, or that another release holds.
func readLive(ctx context.Context, cluster *kube.Cluster, candidates []prune.Candidate) ([]prune.Candidate, error) {
	err := kube.Each(candidates, func(i int, c prune.Candidate) error {
		candidates[i].Custom = kube.IsCustom(c.Key().Group)
		live, err := cluster.Get(kube.WithoutWarnings(ctx), c.Live)
		if apierrors.IsForbidden(err) {
			// The operator or Flux may have the rights. If neither does the work, the preflight reports them.
			return nil
		}
		if live != nil && c.From != (release.Ref{}) && release.HolderOf(live) != c.From {
			// A leftover or a hook without the marks has a new life, and is nothing that the release gives up.
			if candidates[i].Unmarked = release.HolderOf(live) == (release.Ref{}); !candidates[i].Unmarked || c.Leftover || release.IsHook(live) {
				live = nil
			}
		}
		candidates[i].Live = live
		return err
	})
	return slices.DeleteFunc(candidates, func(c prune.Candidate) bool { return c.Live == nil }), err
}

// Leftovers reads those of a package's leftovers that are still in the cluster, and that nothing has taken back.
func Leftovers(ctx context.Context, cluster *kube.Cluster, releases Releases, record *state.Record) ([]prune.Candidate, error) {
	candidates, err := New(cluster, releases, nil, nil).givenUp(ctx, Change{Leftovers: record.Leftovers()})
	if err == nil {
		candidates, err = readLive(ctx, cluster, candidates)
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(candidates, func(a, b prune.Candidate) int { return a.Key().Compare(b.Key()) })
	_, err = findData(ctx, cluster, candidates, nil)
	return candidates, err
}

// Held reads those of some objects that a release holds.
func Held(ctx context.Context, cluster *kube.Cluster, from release.Ref, objects []*unstructured.Unstructured) ([]prune.Candidate, error) {
	return readLive(ctx, cluster, candidatesOf(&release.Release{Summary: release.Summary{Ref: from}, Objects: objects}))
}
