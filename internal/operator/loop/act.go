package loop

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/install/apply"
	"github.com/kubepkg/kubepkg/internal/install/commit"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/journal"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/operator/schedule"
)

// carryOut stops jobs, stores the intents, starts jobs, and reports on the packages that get none.
func (l *Loop) carryOut(ctx context.Context, decision *schedule.Decision, set intent.Set, sources Sources, before snapshot) error {
	jobs := before.jobs
	for _, name := range decision.Stop {
		jobs[name].Stop()
	}
	inFlight := map[string]*apply.Job{}
	for _, name := range decision.Continue {
		inFlight[name] = jobs[name]
	}
	var intents []intent.Intent
	for _, start := range decision.Start {
		intents = append(intents, start.Intent)
	}
	for _, idle := range decision.Idle {
		intents = append(intents, idle.Intent)
	}
	stored, err := commit.Intents(ctx, l.store, intents)
	if err != nil {
		return err
	}
	s := newStarter(l, set, sources, decision.Start, stored, inFlight)
	next, err := s.run(ctx, before.touched)
	decision.Next = schedule.Sooner(decision.Next, next)
	return errors.Join(
		err,
		l.reportIdle(ctx, decision.Idle, stored[len(decision.Start):]),
		l.reportBlocked(ctx, decision.Blocked),
		l.reportSources(ctx, set.State),
	)
}

func (l *Loop) reportIdle(ctx context.Context, idle []schedule.Idle, stored []commit.Stored) error {
	return kube.Each(idle, func(i int, entry schedule.Idle) error {
		if entry.Status == nil || stored[i].Package == nil {
			return nil
		}
		record, update := *entry.Intent.Record, *entry.Status
		record.Package = stored[i].Package
		if stored[i].Err != nil {
			update.Ready = status.Blocked(stored[i].Err, false)
		}
		_, err := journal.Report(ctx, l.store, &record, update)
		return client.IgnoreNotFound(err)
	})
}

// reportBlocked also warns, once for each new cause.
func (l *Loop) reportBlocked(ctx context.Context, blocked []schedule.Blocked) error {
	return kube.Each(blocked, func(_ int, entry schedule.Blocked) error {
		reported, err := journal.Report(ctx, l.store, entry.Record, entry.Status)
		was, message := entry.Record.Ready(), entry.Status.Ready.Message
		if written := err == nil && reported != entry.Record.Package; written && (was == nil || was.Message != message) {
			l.options.OnWarning(reported, message)
		}
		return client.IgnoreNotFound(err)
	})
}

// reportSources writes the status of each PackageSource that has changed since its last one.
func (l *Loop) reportSources(ctx context.Context, observed *state.State) error {
	return kube.Each(observed.Records(), func(_ int, record *state.Record) error {
		source := record.Source
		isCurrent := func(c metav1.Condition) bool { return c.ObservedGeneration == source.Generation }
		if source == nil || slices.ContainsFunc(source.Status.Conditions, isCurrent) {
			return nil
		}
		// Nothing depends on this status, so a failure must not fail the pass. The next one tries again.
		if err := client.IgnoreNotFound(journal.ReportSource(ctx, l.store, source)); err != nil && ctx.Err() == nil && record.Package != nil {
			l.options.OnWarning(record.Package, err.Error())
		}
		return context.Cause(ctx)
	})
}
