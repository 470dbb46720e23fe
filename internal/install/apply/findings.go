package apply

import (
	"context"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/install/diagnosis"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// maxDiagnoses bounds what is shown of a package with many components that fail.
const maxDiagnoses = 3

// watcher waits with the right to replace stuck pods, and shows its warnings.
func (s *supervisor) watcher(ctx context.Context) *health.Watcher {
	return s.x.runner.watcher.With(health.Options{
		DeletePod: s.x.gate.DeleteStuckPod, Blank: s.secrets.Text,
		Warn: func(message string) {
			s.x.mu.Lock()
			s.x.warnings = append(s.x.warnings, s.x.plan.Redactor.Text(message))
			s.x.mu.Unlock()
			s.x.progress.emit(ctx, s.component, status.PhaseWarning, message)
		},
	})
}

// diagnose keeps what a failed wait has found. It runs before the backend hears of the failure and deletes anything.
func (s *supervisor) diagnose(ctx context.Context, failure error) {
	text := diagnosis.Write(ctx, s.x.store.Cluster, diagnosis.Input{
		Evidence: health.EvidenceOf(failure), Known: s.x.plan.Redactor,
		Release: func(ctx context.Context) (*release.Release, error) { return s.x.plan.Backend.Get(ctx, s.ref, 0) },
	})
	s.x.mu.Lock()
	defer s.x.mu.Unlock()
	if text != "" && len(s.x.diagnoses) < maxDiagnoses && !slices.Contains(s.x.diagnoses, text) {
		s.x.diagnoses = append(s.x.diagnoses, text)
	}
}

func (x *execution) diagnosis() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return strings.Join(x.diagnoses, "\n")
}
