package install

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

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
	case known.inputs == inputs && !forced && p.waitsFor(known.retryAt):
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
		if failures, failed := record.Failures(change.Target.Desired()); failures > 0 && p.waitsFor(nextAttempt(failed, failures, p.loop.options.Backoff)) {
			status.Ready = standing(record)
			return rest(stuck, status)
		}
	}
	p.plan.Changes = append(p.plan.Changes, change)
	return moving
}

// waitsFor reports whether a time is still to come, and has a pass made then.
func (p *pass) waitsFor(at time.Time) bool {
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
