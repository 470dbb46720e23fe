package loop

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/apply"
	"github.com/kubepkg/kubepkg/internal/install/commit"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/journal"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/operator/schedule"
)

const (
	// draftPatience is how long a pass waits for the drafts that it has begun, which mostly saves another pass.
	draftPatience = 250 * time.Millisecond
	// slowDraft is when a Package's status starts to say what its change waits for.
	slowDraft = 5 * time.Second
)

// draft is a start whose charts are fetched and rendered beside the passes.
type draft struct {
	*plan.Draft
	// inputs are the start's, and key adds what else it was made for.
	inputs, key string
	began       time.Time
	// watched says that its end asks for a pass.
	watched bool
}

func (d *draft) isDone() bool {
	select {
	case <-d.Done():
		return true
	default:
		return false
	}
}

// starter takes the changes that are due in one pass from drafts to jobs.
type starter struct {
	*Loop
	set intent.Set
	// input has no intents.
	input    plan.Input
	due      []schedule.Start
	packages map[string]*api.Package
	inFlight map[string]*apply.Job
}

func newStarter(l *Loop, set intent.Set, sources Sources, due []schedule.Start, stored []commit.Stored, inFlight map[string]*apply.Job) *starter {
	s := &starter{Loop: l, set: set, packages: map[string]*api.Package{}, inFlight: inFlight}
	s.input = plan.Input{Set: &s.set, Store: l.store, Fetchers: sources, Problems: map[string]error{}}
	for i, start := range due {
		// If the server has refused a dependency's Package, there is nothing to report on.
		if name := start.Intent.Package; stored[i].Package != nil {
			s.due, s.packages[name], s.input.Problems[name] = append(s.due, start), stored[i].Package, stored[i].Err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(inFlight)) {
		s.input.InFlight = append(s.input.InFlight, inFlight[name].Change)
	}
	return s
}

// run takes the packages that get a new draft out of touched, and returns when the drafts need another pass.
func (s *starter) run(ctx context.Context, touched map[string]bool) (next time.Time, err error) {
	begun, err := s.renewDrafts(ctx, touched)
	if err != nil {
		return next, err
	}
	brief, cancel := context.WithTimeout(ctx, draftPatience)
	defer cancel()
	for _, d := range begun {
		select {
		case <-d.Done():
		case <-brief.Done():
		}
	}
	progress := map[string]schedule.Draft{}
	for name, d := range s.drafts {
		progress[name] = schedule.Draft{Done: d.isDone(), Began: d.began}
		if !progress[name].Done && !d.watched {
			d.watched = true
			s.tracking.Go(func() {
				<-d.Done()
				s.options.Again()
			})
		}
	}
	launched, next := schedule.Launch(s.due, progress, time.Now())
	err = s.launch(ctx, launched)
	slow, reported := s.reportSlow(ctx)
	return schedule.Sooner(next, slow), errors.Join(err, reported)
}

// renewDrafts keeps each draft that is still what its package needs, and begins the missing ones.
func (s *starter) renewDrafts(ctx context.Context, touched map[string]bool) (begun []*draft, err error) {
	// A draft has seen what those before it write, so it goes with them.
	outdated, current := map[string]bool{}, map[string]*plan.Draft{}
	for name := range s.drafts {
		if s.packages[name] == nil {
			outdated[name] = true
			s.discard(name)
		}
	}
	if len(s.due) == 0 {
		return nil, nil
	}
	drafter, err := plan.NewDrafter(s.input)
	if err != nil {
		return nil, err
	}
	for _, start := range s.due {
		name, after, earlier := start.Intent.Package, start.Intent.After, current
		if start.Independent {
			after, earlier = nil, nil
		}
		key := strings.Join(append([]string{start.Inputs, s.packages[name].Annotations[api.AnnotationRequest]}, after...), " ")
		d := s.drafts[name]
		if d == nil || d.key != key || touched[name] || slices.ContainsFunc(after, func(other string) bool { return outdated[other] }) {
			s.discard(name)
			d = &draft{Draft: drafter.Begin(ctx, start.Intent, earlier), inputs: start.Inputs, key: key, began: time.Now()}
			s.drafts[name], outdated[name], begun = d, true, append(begun, d)
			delete(touched, name)
		}
		current[name] = d.Draft
	}
	return begun, nil
}

func (l *Loop) discard(name string) {
	if d := l.drafts[name]; d != nil {
		d.Stop()
		delete(l.drafts, name)
	}
}

// launch makes one plan of some drafts, and hands it to the runner.
func (s *starter) launch(ctx context.Context, launched []int) error {
	if len(launched) == 0 {
		return nil
	}
	s.set.Intents = nil
	var drafts []*plan.Draft
	var tasks []apply.Task
	for _, i := range launched {
		start, name := s.due[i], s.due[i].Intent.Package
		s.set.Intents, drafts = append(s.set.Intents, start.Intent), append(drafts, s.drafts[name].Draft)
		tasks = append(tasks, apply.Task{Package: s.packages[name], Timeout: start.Timeout, Independent: start.Independent, Unready: start.Unready})
		defer s.discard(name)
	}
	p, err := plan.Finish(ctx, s.input, drafts)
	if err != nil {
		return err
	}
	// No stored intent is incidental, so the plan has a change for each task.
	for i, change := range p.Changes {
		tasks[i].Change = change
		tasks[i].Independent = tasks[i].Independent || change.UpToDate
		for _, warning := range change.Warnings {
			s.options.OnWarning(tasks[i].Package, p.Redactor.Text(warning))
		}
	}
	for i, job := range s.runner.Start(ctx, p, tasks, s.inFlight) {
		s.track(ctx, job, s.due[launched[i]].Inputs)
	}
	return nil
}

// reportSlow also returns when the next draft turns slow.
func (s *starter) reportSlow(ctx context.Context) (next time.Time, err error) {
	for _, start := range s.due {
		name := start.Intent.Package
		d := s.drafts[name]
		if d == nil || d.isDone() || start.Intent.RevisionUpToDate() {
			continue
		}
		if at := d.began.Add(slowDraft); time.Now().Before(at) {
			next = schedule.Sooner(next, at)
			continue
		}
		message := "its charts are still being fetched or rendered"
		if i := slices.IndexFunc(start.Intent.After, func(other string) bool { return s.drafts[other] != nil }); i >= 0 && !start.Independent {
			message = "it waits for the charts of " + start.Intent.After[i]
		}
		err = errors.Join(err, journal.ReportDelay(ctx, s.store, s.packages[name], api.ReasonPreparing, message))
	}
	return next, err
}
