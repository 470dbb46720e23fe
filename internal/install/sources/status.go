package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// maxMessage limits a condition's message, which may quote a server's reply.
const maxMessage = 2000

// Refresh fetches one Repository now and returns the status that it should have. On an error it still
// returns a status, which gives the cause and keeps the last accepted trust state. It writes nothing.
func (s *Set) Refresh(ctx context.Context, r *api.Repository) (api.RepositoryStatus, error) {
	s.clients.Delete(r.Name)
	layer := s.loadStored(ctx, r, false)
	if layer.Err == nil {
		defer layer.Close()
	}
	updated := r.DeepCopy()
	Record(updated, layer, true)
	return updated.Status, errors.Join(layer.Err, layer.Stale)
}

// Remember stores the accepted trust state in the Repositories' status, so that no other machine accepts
// an older index. It writes only what has changed, and nothing if no index was loaded.
func (s *Set) Remember(ctx context.Context) error { return s.remember(ctx, false) }

// RememberFetch is Remember, and also records the time of the fetch.
func (s *Set) RememberFetch(ctx context.Context) error { return s.remember(ctx, true) }

func (s *Set) remember(ctx context.Context, stamp bool) error {
	stack, loaded := s.stack.peek()
	if !loaded || s.AdHoc() || s.options.Store == nil {
		return nil
	}
	used, _ := s.listed.peek()
	stored, err := s.options.Store.Repositories(ctx)
	if err != nil {
		return err
	}
	for i := range stored {
		at := slices.IndexFunc(used, func(r api.Repository) bool { return r.Name == stored[i].Name })
		if at < 0 || stack.Layers[at].Cached && stack.Layers[at].Stale == nil {
			continue
		}
		_, err := store.UpdateStatus(ctx, s.options.Store, &stored[i], func(r *api.Repository) {
			if equality.Semantic.DeepEqual(r.Spec, used[at].Spec) {
				Record(r, stack.Layers[at], stamp)
			}
		})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// Record puts the outcome of a load into a Repository's status. Without stamp, lastFetched changes only
// when the index does.
func Record(r *api.Repository, layer repo.Layer, stamp bool) {
	status, next := &r.Status, layer.Trust.Accepted
	before := accepted(status)
	failure := errors.Join(layer.Err, layer.Stale)
	// If another writer has accepted newer metadata since this load began, keep its status.
	if repo.Later(before, next) && before != layer.Last && failure == nil {
		return
	}
	if failure == nil || repo.Later(next, before) {
		setAccepted(status, next)
	}
	condition := metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionFalse, Reason: repo.Reason(failure), ObservedGeneration: r.Generation}
	if failure != nil {
		message := failure.Error()
		condition.Message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
	} else {
		condition.Status, condition.Message = metav1.ConditionTrue, fmt.Sprintf("%d packages", layer.Len())
		if layer.Len() == 1 {
			condition.Message = "1 package"
		}
		if expired := Expired(layer.Loaded); expired != "" {
			condition.Message += "; " + expired + ", and is accepted under allowExpired"
		}
		status.Packages, status.Expires = int32(layer.Len()), expiriesOf(layer.Loaded)
		if stamp || status.LastFetched == nil || before.IndexDigest != next.IndexDigest {
			status.LastFetched = new(metav1.Now().Rfc3339Copy())
		}
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}

// expiriesOf has whole seconds, as the API stores them.
func expiriesOf(loaded *repo.Loaded) map[string]metav1.Time {
	expiries := map[string]metav1.Time{}
	for _, expiry := range loaded.Trust.Expiries {
		expiries[expiry.What] = metav1.NewTime(expiry.At).Rfc3339Copy()
	}
	return expiries
}

// Expired describes the expired metadata of a loaded repository, or returns "" if there is none.
func Expired(loaded *repo.Loaded) string {
	now := time.Now()
	for _, expiry := range loaded.Trust.Expiries {
		if now.After(expiry.At) {
			return expiry.Warning(now)
		}
	}
	return ""
}

func accepted(status *api.RepositoryStatus) trust.Accepted {
	memory := trust.Accepted{IndexDigest: status.IndexDigest, RootVersion: status.RootVersion, RootDigest: status.RootDigest}
	if status.IndexGenerated != nil {
		memory.Generated = status.IndexGenerated.UTC()
	}
	if tuf := status.TUF; tuf != nil {
		memory.TUF = true
		memory.TimestampVersion, memory.SnapshotVersion, memory.TargetsVersion = tuf.Timestamp, tuf.Snapshot, tuf.Targets
	}
	return memory
}

func setAccepted(status *api.RepositoryStatus, memory trust.Accepted) {
	status.IndexDigest, status.RootVersion, status.RootDigest = memory.IndexDigest, memory.RootVersion, memory.RootDigest
	status.IndexGenerated, status.TUF = nil, nil
	if !memory.Generated.IsZero() {
		status.IndexGenerated = &metav1.Time{Time: memory.Generated}
	}
	if memory.TUF {
		status.TUF = &api.TUFVersions{Timestamp: memory.TimestampVersion, Snapshot: memory.SnapshotVersion, Targets: memory.TargetsVersion}
	}
}
