// Package schedule decides which of the operator's jobs start, stop or wait.
//
// The intents of all packages go in, with the jobs that run, the last attempts and the time. One Decision
// comes out. A package never has two jobs, and never starts before what it needs is ready, on its way, or
// still running well at a version that will do. Nothing here reads a cluster or a clock.
package schedule

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Input is all that a Decision depends on.
type Input struct {
	Intents *intent.StoredSet
	// Jobs were under way before the cluster was read, by package.
	Jobs map[string]Job
	// Drafts has the Inputs of each start of an earlier pass that has no job yet.
	Drafts map[string]string
	// Touched are the packages whose values in a Secret or a ConfigMap have changed since the last pass.
	Touched  map[string]bool
	Attempts Attempts
	Backoff  status.Backoff
	Now      time.Time
}

// Job is a change that is under way.
type Job struct {
	// Goal is its intent's, and Request is the ID of the CLI's request that it answers, or "".
	Goal, Request string
	Ended         bool
}

// Decision is what one pass does.
type Decision struct {
	// Start are the changes that get a job, in order.
	Start []Start
	// Idle are the intents that get no job now. They are still stored.
	Idle []Idle
	// Blocked are the packages that have no intent.
	Blocked []Blocked
	// Stop names the packages whose job is interrupted, and Continue names those whose job goes on.
	Stop, Continue []string
	// StillTouched names the touched packages that the next pass must treat as touched again.
	StillTouched []string
	// Waiting says that something is left which the end of a job, or a change in the cluster, may free.
	Waiting bool
	// Next is when a retry is due, or the zero time.
	Next time.Time
}

// Start is a change that gets a job.
type Start struct {
	Intent intent.Intent
	// Inputs is the fingerprint under which its result is recorded in Attempts.
	Inputs string
	// Timeout, if set, is the request's.
	Timeout time.Duration
	// Independent says that it waits for no other job.
	Independent bool
	// Unready are the packages that it comes after and that are not ready.
	Unready []string
}

// Idle is an intent that gets no job.
type Idle struct {
	Intent intent.Intent
	// Status is nil if the stored one stays.
	Status *status.Update
}

// Blocked is a package for which no intent could be made.
type Blocked struct {
	Record *state.Record
	Status status.Update
}

// readiness is how a package stands for those that need it.
type readiness int

const (
	// notReady has no job, and gets none.
	notReady readiness = iota
	ready
	// progressing has a job, or gets one in this pass.
	progressing
	// deferred is looked at again as soon as a job has ended.
	deferred
)

type scheduler struct {
	in        Input
	decision  Decision
	readiness map[string]readiness
}

// Decide goes through the intents in their order, so each package sees what was decided for those that it needs.
func Decide(in Input) Decision {
	s := &scheduler{in: in, readiness: map[string]readiness{}}
	for _, record := range in.Intents.State.Installed() {
		if cause := in.Intents.Blocked[record.Name]; cause != nil {
			s.note(record.Name, s.block(record, cause))
		}
	}
	for _, next := range in.Intents.Intents {
		if job, busy := in.Jobs[next.Package]; busy {
			s.note(next.Package, s.steer(job, next))
		} else {
			s.note(next.Package, s.schedule(next))
		}
	}
	s.waitUntil(in.Intents.Next)
	for _, name := range slices.Sorted(maps.Keys(in.Jobs)) {
		if s.readiness[name] == progressing {
			s.decision.Continue = append(s.decision.Continue, name)
		}
	}
	return s.decision
}

func (s *scheduler) note(name string, r readiness) {
	s.readiness[name] = r
	s.decision.Waiting = s.decision.Waiting || r == notReady || r == deferred
}

// block stops the job of a package that has no intent, or else reports why it has none.
func (s *scheduler) block(record *state.Record, cause error) readiness {
	if _, busy := s.in.Jobs[record.Name]; busy {
		s.decision.Stop = append(s.decision.Stop, record.Name)
		return deferred
	}
	update := status.Update{
		Ready: status.Blocked(cause, record.Terminating()), Dependencies: record.Package.Status.Dependencies,
		HeldBack: new(""), Waiting: &status.Waiting{}, Request: requestOf(record).ID,
	}
	var failure *resolve.Failure
	if errors.As(cause, &failure) && failure.Kind == resolve.RequirementsNotMet {
		missing := slices.DeleteFunc(slices.Clone(failure.Packages), func(name string) bool { return name == record.Name })
		update.Dependencies = status.Dependencies(slices.Concat(s.in.Intents.Choices[record.Name].After, missing), missing)
	}
	s.decision.Blocked = append(s.decision.Blocked, Blocked{Record: record, Status: update})
	return notReady
}

// steer lets a job go on if its goal is still the package's, and stops it if not.
func (s *scheduler) steer(job Job, next intent.Intent) readiness {
	name, request := next.Package, next.Record.OpenRequest()
	newRequest := request != nil && request.ID != job.Request
	if job.Goal == next.Goal() && !job.Ended && !newRequest && !s.in.Touched[name] {
		return progressing
	}
	s.decision.Stop = append(s.decision.Stop, name)
	if s.in.Touched[name] {
		s.decision.StillTouched = append(s.decision.StillTouched, name)
	}
	return deferred
}

// schedule decides whether a package that has no job gets one.
func (s *scheduler) schedule(next intent.Intent) readiness {
	record, request, needs := next.Record, requestOf(next.Record), s.needsOf(next)
	start := Start{Intent: next, Inputs: inputsOf(next, s.in.Intents.Settings), Timeout: request.Timeout.Duration, Unready: needs.unready}
	idle := func(r readiness, condition *metav1.Condition) readiness {
		entry := Idle{Intent: next}
		if condition != nil {
			entry.Status = &status.Update{
				Ready: *condition, Dependencies: status.Dependencies(next.After, needs.unready),
				HeldBack: &next.HeldBack, Waiting: &next.Waiting, Request: request.ID, Backoff: s.in.Backoff,
			}
			if next.GivenUp {
				entry.Status.Backoff = nil
			}
		}
		s.decision.Idle = append(s.decision.Idle, entry)
		return r
	}
	// A request or new values make a package due at once, whatever happened before.
	forced := record.OpenRequest() != nil || s.in.Touched[next.Package] || s.in.Drafts[next.Package] == start.Inputs
	last := s.in.Attempts[next.Package]
	triedAlready := !forced && last.Inputs == start.Inputs
	switch diverged := status.Diverged(record); {
	case next.Op == intent.Leave && diverged != nil:
		return idle(notReady, diverged)
	case next.GivenUp && !forced:
		return idle(notReady, new(status.ReadyCondition(record)))
	case triedAlready && last.Failures == 0:
		return idle(ready, new(status.ReadyCondition(record)))
	case triedAlready && s.waitUntil(last.RetryAt):
		return idle(notReady, nil)
	case next.Op == intent.Leave && !record.Classify().Good():
		return idle(notReady, new(status.SuspendedUnready()))
	case next.Op == intent.Leave, next.Op == intent.Restore && !waitsForMembers(next), !needs.met() && next.RevisionUpToDate():
		// These bring in nothing new, so they need not wait for what the package needs.
		start.Independent = true
	case needs.deferred:
		return idle(deferred, nil)
	case needs.obstacle != "":
		return idle(notReady, new(status.Blocked(status.WaitsFor(needs.obstacle, s.isRemoved(needs.obstacle)), next.Op == intent.Remove)))
	}
	if !forced && s.backsOff(next) {
		return idle(notReady, new(status.ReadyCondition(record)))
	}
	s.decision.Start = append(s.decision.Start, start)
	return progressing
}

// backsOff reports whether the newest revisions failed at the intent's target, and the pause after that is not over.
func (s *scheduler) backsOff(next intent.Intent) bool {
	if latest := next.Record.Latest(); next.Op != intent.Apply || latest == nil || latest.Unfinished() {
		return false
	}
	_, retryAt := s.in.Backoff.NextAttempt(next.Record, next.Target.Desired())
	return s.waitUntil(retryAt)
}

// waitUntil reports whether a time is still to come, and if so asks for a pass then.
func (s *scheduler) waitUntil(at time.Time) bool {
	if !at.After(s.in.Now) {
		return false
	}
	s.decision.Next = Sooner(s.decision.Next, at)
	return true
}

func (s *scheduler) isRemoved(name string) bool {
	return slices.ContainsFunc(s.in.Intents.Intents, func(i intent.Intent) bool { return i.Package == name && i.Op == intent.Remove })
}

// requestOf is a package's open request, or the zero one.
func requestOf(record *state.Record) api.Request {
	return *cmp.Or(record.OpenRequest(), &api.Request{})
}

// waitsForMembers reports whether a rollback was asked for together with changes to the packages that it needs.
func waitsForMembers(restore intent.Intent) bool {
	return restore.Target.Package.Annotations[api.AnnotationRollbackTo] != "" && len(restore.After) > 0
}
