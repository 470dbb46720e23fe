package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/replace"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// Admission decides from caches, which need a moment to see what was just written or deleted.
const (
	admissionLag   = 3 * time.Second
	admissionPause = 200 * time.Millisecond
)

func (s *supervisor) CheckObstacles(ctx context.Context) error {
	return kube.Each(s.x.change.Doubts, func(_ int, doubt *replace.Obstacle) error {
		if doubt.Of != s.ref || s.x.rollback != nil {
			return nil
		}
		obstacle, err := replace.Try(ctx, s.x.store.Cluster, s.ref, doubt.Write, s.Fates())
		if err != nil || obstacle == nil || obstacle.MayGo(s.consentTo(obstacle)) {
			return err
		}
		return obstacle
	})
}

func (s *supervisor) Overcome(ctx context.Context, write merge.Change, refusal error) (_ *unstructured.Unstructured, err error) {
	cluster := s.x.store.Cluster
	if write.Live, err = cluster.Get(ctx, write.Desired); err != nil {
		return nil, refusal
	}
	obstacle, err := replace.Find(ctx, cluster, s.ref, write, refusal, s.Fates())
	switch {
	case err != nil:
		return nil, errors.Join(refusal, err)
	case obstacle == nil && apierrors.IsForbidden(refusal) && !kube.IsDeniedByPolicy(refusal):
		return s.writeOnceAdmitted(ctx, write)
	case obstacle == nil && kube.Says(refusal, "already allocated"):
		// A Service that is written at the same time may be about to give the port up.
		return s.writeOnceAdmitted(ctx, write)
	case obstacle == nil:
		return nil, refusal
	case obstacle.Loss != "" && s.x.rollback != nil:
		s.x.progress.emit(ctx, "", status.PhaseSucceeded, fmt.Sprintf("%s stays as it is, since it cannot be changed back", obstacle.Key()))
		return write.Live, nil
	case !obstacle.MayGo(s.consentTo(obstacle)):
		return nil, obstacle
	}
	return s.replace(ctx, obstacle)
}

// consentTo says what may be deleted to let a write through. An object itself must have been listed by
// the plan, and predecessors are on the gate's list anyway.
func (s *supervisor) consentTo(obstacle *replace.Obstacle) func(*unstructured.Unstructured) bool {
	change := s.x.change
	return func(live *unstructured.Unstructured) bool {
		if unplanned := s.x.rollback != nil && change.Op != intent.Restore; unplanned {
			return s.x.journal.Record().CreatedByFailure(live)
		}
		listed := slices.Contains(change.Replaced(), live.GetUID())
		return listed || !obstacle.InPlace() && change.RunsWith().Replace
	}
}

func (s *supervisor) replace(ctx context.Context, obstacle *replace.Obstacle) (*unstructured.Unstructured, error) {
	s.show(ctx, "making way for "+obstacle.Key().String())
	err := kube.Each(obstacle.First, func(_ int, partial *unstructured.Unstructured) error {
		patch, err := partial.MarshalJSON()
		if err != nil {
			return err
		}
		return s.x.store.Cluster.Patch(ctx, partial, patch)
	})
	if err != nil {
		return nil, err
	}
	deleted, err := s.x.gate.Clear(ctx, obstacle, s.consentTo(obstacle))
	if err == nil {
		err = s.AwaitGone(ctx, deleted)
	}
	if err != nil {
		return nil, err
	}
	if obstacle.InPlace() {
		return s.writeOnceAdmitted(ctx, merge.Change{Desired: obstacle.Anew()})
	}
	return s.writeOnceAdmitted(ctx, obstacle.Write)
}

// writeOnceAdmitted repeats a refused write for as long as admission may be behind.
func (s *supervisor) writeOnceAdmitted(ctx context.Context, write merge.Change) (live *unstructured.Unstructured, err error) {
	_ = wait.PollUntilContextTimeout(ctx, admissionPause, admissionLag, true, func(context.Context) (bool, error) {
		live, err = merge.Apply(ctx, s.x.store.Cluster, write)
		return err == nil, nil
	})
	return live, err
}
