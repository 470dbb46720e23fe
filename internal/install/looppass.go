package install

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/lease"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// pass is one look at the whole cluster.
type pass struct {
	*planner
	loop *Loop
	// busy, touched and verdicts are the Loop's as they were before the cluster was read.
	busy     map[string]*Job
	touched  map[string]bool
	verdicts map[string]verdict

	// blocked says why a package gets no change.
	blocked map[string]error
	// places say how each package that was looked at stands for those that need it.
	places map[string]place
	// resting are the changes that start no job now. Their intent and status are still written.
	resting []resting
	waiting bool
	next    time.Time
}

// place is where a pass leaves a package.
type place int

const (
	// stuck is not ready, and nothing is under way.
	stuck place = iota
	ready
	// moving has a job, or gets one in this pass.
	moving
	// deferred is looked at again as soon as a job has ended.
	deferred
)

type resting struct {
	change *Change
	// status is nil if what is stored stands.
	status *Status
}

func (l *Loop) newPass(ctx context.Context, sources func(store.Settings) (Sources, error)) (*pass, error) {
	l.mu.Lock()
	p := &pass{loop: l, busy: maps.Clone(l.jobs), touched: l.touched, verdicts: maps.Clone(l.verdicts), blocked: map[string]error{}, places: map[string]place{}}
	l.touched = map[string]bool{}
	l.mu.Unlock()
	var observed *state.State
	err := lease.Between(ctx, l.store.Cluster, lease.IntentName(l.store.Group), func() (err error) {
		observed, err = Observe(ctx, l.store)
		return err
	})
	if err != nil {
		return p, err
	}
	engine := &Engine{Store: l.store}
	engine.Sources, err = sources(observed.Settings)
	p.planner = engine.plannerOn(observed, Request{})
	return p, err
}

func (p *pass) run(ctx context.Context) error {
	solution, err := p.solve(ctx)
	if err != nil {
		return err
	}
	var changes []*Change
	choices := map[string]resolve.Choice{}
	for _, choice := range solution.Choices {
		choices[choice.Name] = choice
		if p.blocked[choice.Name] != nil {
			continue
		}
		change, err := p.change(ctx, choice)
		if p.blocked[choice.Name] = err; err == nil {
			changes = append(changes, change)
		}
	}
	p.noteReaders(changes)
	if changes, err = p.withRemovals(changes); err != nil {
		return err
	}
	for _, record := range p.state.Installed() {
		if err := p.blocked[record.Name]; err != nil {
			p.block(record, err, choices[record.Name])
		}
	}
	inputs := map[string]string{}
	for _, change := range changes {
		inputs[change.Package] = p.inputsOf(change)
		p.places[change.Package] = p.schedule(change, inputs[change.Package], choices)
		p.waiting = p.waiting || p.places[change.Package] == stuck || p.places[change.Package] == deferred
	}
	if err := p.writeIntents(ctx); err != nil {
		return err
	}
	if err := p.start(ctx, inputs); err != nil {
		return err
	}
	return p.writeStatuses(ctx)
}

// change is what a choice asks of a package, before anything is known of its charts.
func (p *pass) change(ctx context.Context, choice resolve.Choice) (*Change, error) {
	record := p.state.Record(choice.Name)
	source, err := p.source(ctx, choice, cmp.Or(record.Package, &api.Package{}).Spec.Repository)
	if err != nil {
		return nil, err
	}
	pkg := &api.Package{ObjectMeta: metav1.ObjectMeta{Name: choice.Name}}
	if record.Package != nil {
		pkg.ObjectMeta, pkg.Spec = intentOf(record.Package.ObjectMeta), record.Package.Spec
	}
	if record.Package == nil || pkg.IsDependency() && record.Held() == "" && !pkg.Spec.Suspend {
		markDependency(pkg, choice)
		if record.Package == nil || !resolve.Admits(pkg.Spec.Version, choice.Version) {
			pkg.Spec.Version = choice.Constraint
		}
		if choice.Variant != cmp.Or(pkg.Spec.Variant, api.DefaultVariant) {
			pkg.Spec.Variant = choice.Variant
		}
		pkg.Spec.InstallRequirements = pkg.Spec.InstallRequirements || record.Package == nil
	}
	if record.Held() == "" {
		delete(pkg.Annotations, api.AnnotationHold)
	}
	change := newChange(record)
	change.After, change.HeldBack = choice.After, choice.HeldBack
	change.Target = &Target{Package: pkg, Source: source, Variant: choice.Variant, Passed: passedOf(choice)}
	if record.Package != nil && !pkg.Spec.Suspend && pkg.Annotations[api.AnnotationRollbackTo] != "" {
		number, _ := strconv.ParseInt(pkg.Annotations[api.AnnotationRollbackTo], 10, 64)
		revision, err := rollbackTarget(record, cmp.Or(number, -1))
		if err == nil {
			return restoreChange(record, revision, choice)
		}
		p.loop.options.OnWarning(record.Package, "cannot roll back to "+strconv.Quote(pkg.Annotations[api.AnnotationRollbackTo])+": it is not the number of a revision that was applied in full")
		delete(pkg.Annotations, api.AnnotationRollbackTo)
	}
	change.resume()
	return change, nil
}

// resume takes up what the revisions say was decided before.
func (c *Change) resume() {
	record, latest := c.Record, c.Record.Latest()
	stored := Target{Package: c.Target.Package, Source: cmp.Or(record.Source, c.Target.Source), Passed: c.Target.Passed}
	held := latest != nil && state.Requested(latest) && stored.Desired() == state.Desired(latest)
	if record.Held() == "" {
		// Without our hold, the rollback was kubepkg 1.3's, which lasts until a new version comes.
		held = held && sameJSON(&stored.Source.Spec, &c.Target.Source.Spec)
	}
	switch {
	case c.Target.Package.Spec.Suspend || held && latest.Good():
		c.move, c.Target.Source = moveLeave, stored.Source
	case held && record.Revision(latest.Spec.RestoredFrom) != nil && latest.Unfinished():
		c.move, c.Restores, c.Target.Source = moveRestore, record.Revision(latest.Spec.RestoredFrom), stored.Source
		metav1.SetMetaDataAnnotation(&c.Target.Package.ObjectMeta, api.AnnotationRollbackTo, strconv.FormatInt(latest.Spec.RestoredFrom, 10))
	case latest == nil || state.Desired(latest) != c.Target.Desired():
	case latest.Unfinished() && latest.Spec.RestoredFrom != 0 && record.LastGood() != nil,
		latest.Status.Phase == api.PhaseFailed && latest.Spec.RestoredFrom == 0 && notUndone(record, latest) == "":
		c.move, c.Restores = moveRestore, record.LastGood()
	}
}

// inputsOf fingerprints all that decides a change, but for the content of what its values refer to.
func (p *pass) inputsOf(change *Change) string {
	inputs := []string{change.goal(), fingerprint(change.Record.Releases), fingerprint(p.state.Settings)}
	if latest := change.Record.Latest(); latest != nil {
		inputs = append(inputs, latest.Name, string(latest.Status.Phase))
	}
	return fingerprint(inputs)
}

// goal tells whether two changes of a package aim at the same.
func (c *Change) goal() string {
	if c.Target == nil {
		return "removal"
	}
	annotations := c.Target.Package.Annotations
	return strings.Join([]string{
		c.Target.Desired(), c.Target.Variant, annotations[api.AnnotationRollbackTo], annotations[api.AnnotationAdopt],
		c.Target.Source.Annotations[api.AnnotationSkipPlatformValues],
	}, " ")
}

// schedule decides whether a change starts now.
func (p *pass) schedule(change *Change, inputs string, choices map[string]resolve.Choice) place {
	name, record := change.Package, change.Record
	var request *api.Request
	if record.Package != nil {
		request = record.Package.OpenRequest()
	}
	if request != nil {
		change.timeout = request.Timeout.Duration
	}
	if job := p.busy[name]; job != nil {
		return p.redirect(job, change, request)
	}
	change.awaits = map[string]*Job{}
	var obstacle string
	var postponed bool
	for _, needed := range change.After {
		switch at, seen := p.places[needed]; {
		case at == moving:
			if job := p.busy[needed]; job != nil {
				change.awaits[needed] = job
			}
		case at == ready, !seen && p.blocked[needed] == nil:
		default:
			change.unready, postponed = append(change.unready, needed), postponed || at == deferred
			if !p.serves(choices[needed], name) {
				obstacle = cmp.Or(obstacle, needed)
			}
		}
	}
	status := &Status{Dependencies: dependencyStatuses(change.After, change.unready), HeldBack: &change.HeldBack, Backoff: p.loop.options.Backoff}
	if request != nil {
		status.Request = request.ID
	}
	rest := func(at place, status *Status) place {
		p.resting = append(p.resting, resting{change, status})
		return at
	}
	known, forced := p.verdicts[name], request != nil || p.touched[name]
	latest := record.Latest()
	settled := change.move == moveLeave || change.move == moveApply && latest != nil && latest.Good() && latest.Spec.RestoredFrom == 0 && state.Desired(latest) == change.Target.Desired()
	switch {
	case known.inputs == inputs && !forced && known.failures == 0:
		status.Ready = standing(record)
		return rest(ready, status)
	case known.inputs == inputs && !forced && p.due(known.retryAt):
		return rest(stuck, nil)
	case change.move == moveLeave && (latest == nil || !latest.Good()):
		status.Ready = suspendedEarly
		return rest(stuck, status)
	case settled && (obstacle != "" || postponed) || change.move == moveLeave || change.move == moveRestore:
		change.independent = true
	case postponed:
		return rest(deferred, nil)
	case obstacle != "":
		waiting := &NotReadyError{Package: obstacle, Removing: slices.Contains(p.removed, obstacle)}
		status.Ready = blockedBy(&reasonError{api.ReasonRequirementsNotMet, waiting}, change.move == moveRemove)
		return rest(stuck, status)
	}
	if change.move == moveApply && !forced && latest != nil && !latest.Unfinished() {
		if failures, failed := record.Failures(change.Target.Desired()); failures > 0 && p.due(nextAttempt(failed, failures, p.loop.options.Backoff)) {
			status.Ready = standing(record)
			return rest(stuck, status)
		}
	}
	p.plan.Changes = append(p.plan.Changes, change)
	return moving
}

// due reports whether a time is still to come, and has a pass made then.
func (p *pass) due(at time.Time) bool {
	ahead := at.After(time.Now())
	if ahead && (p.next.IsZero() || at.Before(p.next)) {
		p.next = at
	}
	return ahead
}

// redirect stops a job whose goal is no longer the package's.
func (p *pass) redirect(job *Job, change *Change, request *api.Request) place {
	name := change.Package
	if job.Change.goal() == change.goal() && !p.touched[name] && (request == nil || request.ID == job.Change.request) && !job.ended() {
		return moving
	}
	job.Stop()
	p.keepTouched(name)
	return deferred
}

func (p *pass) keepTouched(name string) {
	p.loop.mu.Lock()
	defer p.loop.mu.Unlock()
	p.loop.touched[name] = p.loop.touched[name] || p.touched[name]
}

// serves reports whether a package that is not as asked still runs well at a version that does for a requirer.
func (p *pass) serves(choice resolve.Choice, requirer string) bool {
	record := p.state.Record(choice.Name)
	if latest := record.Latest(); latest == nil || !latest.Good() || record.Terminating() {
		return false
	}
	runs := &record.Running().Spec
	return !slices.ContainsFunc(choice.RequiredBy, func(by resolve.Requirer) bool {
		needs, snapshot := by.Requirement, record.Latest().Spec.Snapshot
		return by.Name == requirer && (!resolve.Admits(needs.Version, runs.Version) ||
			needs.Variant != "" && needs.Variant != record.RunningVariant() ||
			needs.Capability != "" && needs.Capability != choice.Name && !slices.Contains(runs.Provides, needs.Capability) ||
			len(needs.Values) > 0 && (snapshot == nil || !sameJSON(snapshot.Passed, passedOf(choice))))
	})
}

// block reports a package for which there is no change to make.
func (p *pass) block(record *state.Record, why error, choice resolve.Choice) {
	p.waiting = true
	if job := p.busy[record.Name]; job != nil {
		job.Stop()
		p.places[record.Name] = deferred
		return
	}
	status := &Status{Ready: blockedBy(why, record.Terminating()), Dependencies: record.Package.Status.Dependencies, HeldBack: new("")}
	var failure *resolve.Failure
	if errors.As(why, &failure) && failure.Kind == resolve.RequirementsNotMet {
		others := slices.DeleteFunc(slices.Clone(failure.Packages), func(name string) bool { return name == record.Name })
		status.Dependencies = dependencyStatuses(slices.Concat(choice.After, others), others)
	}
	if request := record.Package.OpenRequest(); request != nil {
		status.Request = request.ID
	}
	p.places[record.Name] = stuck
	p.resting = append(p.resting, resting{&Change{Package: record.Name, Record: record}, status})
}

// noteReaders comes before any value is read, so that no change to one is missed.
func (p *pass) noteReaders(changes []*Change) {
	readers := map[Reference][]string{}
	for _, change := range changes {
		source, spec := &change.Target.Source.Spec, &change.Target.Package.Spec
		if namespace, name, set := strings.Cut(p.state.Settings.ValuesSecret, "/"); set {
			platform := Reference{"Secret", namespace, name}
			readers[platform] = append(readers[platform], change.Package)
		}
		variant := source.Variant(change.Target.Variant)
		if variant == nil || len(spec.Components) == 0 {
			continue
		}
		ordered, _ := variant.OrderedComponents() // A cycle is reported when the change is prepared.
		for _, component := range ordered {
			if step := newStep(change.Package, source, spec, variant, component); step != nil {
				for _, ref := range step.override.ValuesFrom {
					object := Reference{ref.Kind, cmp.Or(ref.Namespace, step.Spec.Namespace), ref.Name}
					readers[object] = append(readers[object], change.Package)
				}
			}
		}
	}
	p.loop.mu.Lock()
	defer p.loop.mu.Unlock()
	p.loop.readers = readers
	maps.DeleteFunc(p.loop.verdicts, func(name string, _ verdict) bool { return p.state.Record(name).Package == nil || p.touched[name] })
}

// writeIntents stores the versions that were chosen, under the Lease that a CLI holds for the same.
func (p *pass) writeIntents(ctx context.Context) error {
	changes := slices.Clone(p.plan.Changes)
	for _, rest := range p.resting {
		changes = append(changes, rest.change)
	}
	changes = slices.DeleteFunc(changes, func(c *Change) bool {
		return c.Target == nil || c.Record.Terminating() || !c.intentDiffers() && slices.Contains(c.Record.Package.Finalizers, api.FinalizerCleanup)
	})
	if len(changes) == 0 {
		return nil
	}
	held, err := lease.Acquire(ctx, p.Store.Cluster, lease.Options{Name: lease.IntentName(p.Store.Group), Kind: lease.Operator})
	if err != nil {
		return err
	}
	defer held.Release()
	var objects state.Objects
	if err := objects.List(ctx, p.Store); err != nil {
		return err
	}
	now := state.New(objects)
	for _, change := range changes {
		if err := intentBasis(change.Record).compare(intentBasis(now.Record(change.Package))); err != nil {
			return err
		}
	}
	return kube.Each(changes, func(_ int, change *Change) error {
		// One Package that the server refuses must not stop all others.
		if err := p.writeTarget(held.Context(), change); err != nil {
			change.fail(err)
		}
		return context.Cause(held.Context())
	})
}

// start looks at the charts of the changes that are due, and hands those to the runner.
func (p *pass) start(ctx context.Context, inputs map[string]string) error {
	p.plan.Changes = slices.DeleteFunc(p.plan.Changes, func(c *Change) bool { return c.Record.Package == nil && (c.stored == nil || c.stored.UID == "") })
	if len(p.plan.Changes) == 0 {
		return nil
	}
	for _, job := range p.busy {
		if p.places[job.Change.Package] == moving {
			p.plan.underWay = append(p.plan.underWay, job.Change)
		}
	}
	if err := p.prepare(ctx, p.plan, false); err != nil {
		return err
	}
	p.plan.underWay = nil
	for _, change := range p.plan.Changes {
		pkg := change.Stored()
		if request := pkg.OpenRequest(); request != nil {
			change.request = request.ID
		}
		change.independent = change.independent || change.move == moveSettle
		change.decideAction()
		for _, warning := range change.Warnings {
			p.loop.options.OnWarning(pkg, p.plan.Redactor.Text(warning))
		}
	}
	for _, job := range p.loop.runner.Start(ctx, p.plan) {
		p.loop.track(job, inputs[job.Change.Package])
	}
	return nil
}

func (p *pass) writeStatuses(ctx context.Context) error {
	packages := kube.Each(p.resting, func(_ int, rest resting) error {
		record := *rest.change.Record
		if record.Package = rest.change.Stored(); rest.status == nil || record.Package == nil {
			return nil
		}
		if len(rest.change.Problems) > 0 {
			rest.status.Ready = blockedBy(errors.Join(rest.change.Problems...), false)
		}
		reported, err := Report(ctx, p.Store, &record, *rest.status)
		if was := record.Ready(); err == nil && reported != record.Package && p.blocked[record.Name] != nil && (was == nil || was.Message != rest.status.Ready.Message) {
			p.loop.options.OnWarning(reported, rest.status.Ready.Message)
		}
		return client.IgnoreNotFound(err)
	})
	return errors.Join(packages, kube.Each(p.state.Records(), func(_ int, record *state.Record) error {
		if source := record.Source; source != nil && !reported(source) {
			return client.IgnoreNotFound(ReportSource(ctx, p.Store, source))
		}
		return nil
	}))
}

func reported(source *api.PackageSource) bool {
	return slices.ContainsFunc(source.Status.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration == source.Generation })
}
