package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
)

// maxMessage keeps the status of a large fleet within what an object can hold.
const maxMessage = 240

// Input is all that a decision depends on. What the hub remembers is in the set's status.
type Input struct {
	Set    *api.PackageSet
	Change string
	Course api.SetCourse
	// Clusters are all of the hub's, sorted by name.
	Clusters []Observation
	// Jobs gives the state of the gates' Jobs, by JobName.
	Jobs map[string]Job
	Now  time.Time
}

// Decision is what to do next. Status must be stored before anything else is done, so that a
// restarted hub knows of every cluster that may have been written to.
type Decision struct {
	Status api.PackageSetStatus
	// Converge names the clusters whose Puts and Extras are to be acted on.
	Converge map[string]bool
	// Job is the gate that waits for its Job, which is to be made if it is missing.
	Job *PendingJob
	// Wake is when time alone may change the decision, or 0.
	Wake time.Duration
}

type pause struct{ reason, message string }

type decider struct {
	Input
	Decision
	rollout  api.Rollout
	previous map[string]api.SetClusterStatus
	// selected pairs each selected cluster with its place in Status.Clusters.
	selected []selectedCluster
	// paused is the zero value unless RolloutPaused is true.
	paused pause
}

type selectedCluster struct {
	*Observation
	at int
}

// Decide is a pure function.
func Decide(in Input) Decision {
	old := &in.Set.Status
	d := &decider{Input: in, rollout: *cmp.Or(in.Set.Spec.Rollout, &api.Rollout{}), previous: make(map[string]api.SetClusterStatus, len(old.Clusters))}
	d.Converge = map[string]bool{}
	d.Status = api.PackageSetStatus{Conditions: slices.Clone(old.Conditions), Change: in.Change, ChangeGeneration: in.Set.Generation, SetCourse: in.Course}
	if old.Change == in.Change {
		d.Status.ChangeGeneration = old.ChangeGeneration
	}
	for _, entry := range old.Clusters {
		d.previous[entry.Name] = entry
	}
	for i := range in.Clusters {
		if o := &in.Clusters[i]; o.Selected {
			d.selected = append(d.selected, selectedCluster{o, len(d.Status.Clusters)})
			d.Status.Clusters = append(d.Status.Clusters, d.statusOf(o))
		}
	}
	d.admit()
	d.release()
	d.noteFinished()
	d.summarize()
	return d.Decision
}

func (d *decider) wakeIn(wait time.Duration) {
	if d.Wake == 0 || wait < d.Wake {
		d.Wake = wait
	}
}

// rollsBack reports whether the change has finished once before, so that it needs no canary, soak or gate.
func (d *decider) rollsBack() bool { return d.Course.RolledBackFrom != "" }

// statusOf finds the phase of a selected cluster.
func (d *decider) statusOf(o *Observation) api.SetClusterStatus {
	entry := d.previous[o.Name]
	entry.Name, entry.Total = o.Name, int32(len(d.Set.Spec.Packages))
	if entry.Change != d.Change || d.Set.Status.Change != d.Change {
		entry.Failed, entry.HealthySince, entry.Phase = false, nil, api.ClusterWaiting
	}
	if o.InSync {
		entry.Change = d.Change
	}
	// A cluster that runs older builds than the pins waits again, unless it is updating or has failed.
	entry.Updated = entry.Change == d.Change && (!o.Behind || entry.Phase == api.ClusterUpdating || entry.Phase == api.ClusterFailed)
	switch o.Link {
	case Connecting:
		if entry.Phase == api.ClusterHeld {
			entry.Phase = api.ClusterUpdating
		}
		return entry
	case Down:
		entry.Phase, entry.Message, entry.Ready, entry.HealthySince = api.ClusterUnreachable, o.Problem, 0, nil
		return entry
	}
	entry.Ready, entry.NotReady, entry.Versions, entry.Message = entry.Total-int32(len(o.NotReady)), o.NotReady, o.Versions, o.Message
	entry.Builds, entry.Unsafe = o.Builds, o.Unsafe
	healthy := o.InSync && o.Healthy
	// A failed cluster stays failed until it is healthy, even while its operator retries.
	entry.Failed = entry.Updated && !healthy && (entry.Failed || o.Failed)
	if !healthy || d.rollout.Soak == nil {
		entry.HealthySince = nil
	}
	switch {
	case o.Blocked != "":
		entry.Phase, entry.Message = api.ClusterBlocked, o.Blocked
	case !entry.Updated:
		entry.Phase = api.ClusterWaiting
	case healthy:
		// It may still lack pins that say what it runs anyway.
		d.Converge[o.Name] = len(o.Puts) > 0
		d.soak(&entry)
	case entry.Failed:
		entry.Phase, d.Converge[o.Name] = api.ClusterFailed, true
	default:
		entry.Phase, d.Converge[o.Name] = api.ClusterUpdating, true
	}
	return entry
}

func (d *decider) soak(entry *api.SetClusterStatus) {
	if entry.Phase = api.ClusterDone; d.rollout.Soak == nil || d.rollout.Soak.Duration <= 0 || d.rollsBack() {
		return
	}
	if entry.HealthySince == nil {
		// It is stored in whole seconds, and must not be early.
		entry.HealthySince = &metav1.Time{Time: d.Now.Truncate(time.Second).Add(time.Second)}
	}
	if end := entry.HealthySince.Add(d.rollout.Soak.Duration); d.Now.Before(end) {
		entry.Phase, entry.Message = api.ClusterSoaking, "must stay healthy until "+end.UTC().Format(time.RFC3339)
		d.wakeIn(end.Sub(d.Now))
	}
}

// admit starts the waiting clusters that may start, and tells the others why they wait.
func (d *decider) admit() {
	busy, canaries, canariesDone, othersLeft, anyLeft := 0, 0, true, false, false
	canariesSeen := true
	// Of such a cluster the status says nothing, as after a restore. The change may have failed there.
	anyUnknown := false
	var failed, lostCanary *api.SetClusterStatus
	for _, c := range d.selected {
		entry := &d.Status.Clusters[c.at]
		if isBusy(*entry) {
			busy++
		}
		if failed == nil && entry.Failed && (c.Canary || d.rollout.PauseOnFailure == nil || *d.rollout.PauseOnFailure) {
			failed = entry
		}
		anyUnknown = anyUnknown || c.Link == Connecting && entry.Change == ""
		anyLeft, othersLeft = anyLeft || !entry.Updated, othersLeft || !c.Canary && !entry.Updated
		if c.Canary {
			canaries++
			canariesDone = canariesDone && entry.Phase == api.ClusterDone
			canariesSeen = canariesSeen && c.Link == Up
			if lostCanary == nil && c.Link == Down {
				lostCanary = entry
			}
		}
	}
	var stopsAll, stopsOthers string
	d.keepGates()
	switch {
	case d.rollsBack() && failed == nil:
	case d.rollsBack():
		d.paused = pause{api.ReasonClusterFailed, fmt.Sprintf("the rollback failed on %s: %s", failed.Name, clip(failed.Message))}
	case failed != nil:
		d.paused = pause{api.ReasonClusterFailed, fmt.Sprintf("the change failed on %s: %s", failed.Name, clip(failed.Message))}
		if stopsOthers = "paused: the change failed on " + failed.Name; d.rollout.PauseOnFailure == nil || *d.rollout.PauseOnFailure {
			stopsAll = stopsOthers
		}
	case !anyLeft, d.Set.Spec.Paused:
	case d.rollout.Canary != nil && canaries == 0:
		d.paused = pause{api.ReasonNoCanary, "rollout.canary matches none of the selected clusters"}
		stopsOthers = "paused: there is no canary"
	case lostCanary != nil:
		d.paused = pause{api.ReasonCanaryUnreachable, fmt.Sprintf("the canary %s cannot be reached", lostCanary.Name)}
		stopsOthers = "paused: " + d.paused.message
	case !canariesDone:
		stopsOthers = "waiting for the canaries"
	case othersLeft:
		// A restarted hub goes on asking at the gates, but starts nothing before it has seen the canaries.
		if stopsOthers = d.passGates(); stopsOthers == "" && !canariesSeen {
			stopsOthers = "waiting for the canaries"
		}
	}
	if d.Set.Spec.Paused && d.paused.reason == "" {
		d.paused = pause{api.ReasonPaused, fmt.Sprintf("paused until `kubepkg set resume %s`", d.Set.Name)}
	}
	for _, c := range d.selected {
		entry := &d.Status.Clusters[c.at]
		switch {
		case entry.Phase != api.ClusterWaiting:
		case c.Link == Connecting:
			entry.Message = "connecting"
		case d.Set.Spec.Paused && !(d.rollsBack() && c.Holds):
			entry.Message = "the set is paused"
		case stopsAll != "" || !c.Canary && stopsOthers != "":
			entry.Message = stopsOthers
		case anyUnknown && c.Holds:
			entry.Message = "waiting until every cluster has been seen"
		case d.rollout.MaxInProgress > 0 && busy >= int(d.rollout.MaxInProgress):
			entry.Message = "waiting for its turn"
		default:
			busy++
			entry.Phase, entry.Change, entry.Updated, entry.Message, d.Converge[c.Name] = api.ClusterUpdating, d.Change, true, c.Message, true
		}
	}
}

// holds reports whether a cluster has, or may have, objects of the set.
func (d *decider) holds(o *Observation) bool {
	before := d.previous[o.Name]
	return o.Holds || o.Link != Up && (before.Change != "" || before.Phase == api.ClusterLeaving || before.Phase == api.ClusterHeld)
}

// release takes the set's objects from the clusters that it no longer selects. If that is all of
// them, it waits for approval.
func (d *decider) release() {
	var leavers []*Observation
	stays, wasHeld := false, false
	for i := range d.Clusters {
		switch o := &d.Clusters[i]; {
		case !d.holds(o):
		case o.Selected:
			stays = true
		default:
			leavers, wasHeld = append(leavers, o), wasHeld || d.previous[o.Name].Phase == api.ClusterHeld
		}
	}
	if len(leavers) == 0 {
		return
	}
	token := fmt.Sprintf("drop-%d-%d", d.Set.Generation, len(leavers))
	fresh := slices.ContainsFunc(leavers, func(o *Observation) bool { return d.previous[o.Name].Phase != api.ClusterLeaving })
	d.Status.DropApproved = d.Set.Status.DropApproved && !fresh || d.approved(token)
	held := (!stays || wasHeld) && !d.Status.DropApproved && d.Set.DeletionTimestamp == nil
	if held {
		d.Status.PendingApproval = token
		d.paused = pause{api.ReasonAwaitingApproval, fmt.Sprintf("the selector drops every cluster that has the set (%d); `kubepkg set approve %s` removes its packages from them", len(leavers), d.Set.Name)}
	}
	for _, o := range leavers {
		entry := d.previous[o.Name]
		entry.Name, entry.Updated, entry.Ready, entry.HealthySince, entry.NotReady = o.Name, false, 0, nil, nil
		if held {
			entry.Phase, entry.Message = api.ClusterHeld, "no longer selected; nothing is removed without approval"
		} else {
			entry.Phase, entry.Change, entry.Failed, entry.Message = api.ClusterLeaving, "", false, cmp.Or(o.Problem, o.Message)
			d.Converge[o.Name] = o.Link == Up && (!d.Set.Spec.Paused || d.Set.DeletionTimestamp != nil)
		}
		d.Status.Clusters = append(d.Status.Clusters, entry)
	}
	slices.SortFunc(d.Status.Clusters, func(a, b api.SetClusterStatus) int { return strings.Compare(a.Name, b.Name) })
}

// approved reports whether a person has answered the question that the stored status asks.
func (d *decider) approved(token string) bool {
	return d.Set.Status.PendingApproval == token && d.Set.Annotations[api.AnnotationApproved] == token
}

func (d *decider) summarize() {
	done := 0
	for i := range d.Status.Clusters {
		entry := &d.Status.Clusters[i]
		entry.Message = clip(entry.Message)
		if entry.Updated {
			d.Status.UpdatedClusters++
		}
		if entry.Phase == api.ClusterDone {
			done++
		}
		if entry.Phase == api.ClusterDone || entry.Phase == api.ClusterSoaking || entry.Phase == api.ClusterWaiting && entry.Total > 0 && entry.Ready == entry.Total {
			d.Status.ReadyClusters++
		}
	}
	progress := fmt.Sprintf("%d of %d clusters are done", done, len(d.selected))
	if d.rollsBack() {
		progress = "rolled back from " + d.Course.RolledBackFrom + ": " + progress
	}
	if leaving := len(d.Status.Clusters) - len(d.selected); leaving > 0 {
		progress += fmt.Sprintf(", and %d no longer selected", leaving)
	}
	switch {
	case len(d.selected) == 0:
		d.condition(api.ConditionReady, false, api.ReasonNoClusters, cmp.Or(d.paused.message, "the set selects no cluster"))
	case done == len(d.Status.Clusters):
		d.condition(api.ConditionReady, true, api.ReasonAllReady, progress)
	default:
		d.condition(api.ConditionReady, false, api.ReasonProgressing, strings.TrimSuffix(progress+"; "+d.paused.message, "; "))
	}
	d.condition(api.ConditionRolloutPaused, d.paused.reason != "", cmp.Or(d.paused.reason, api.ReasonRolling), d.paused.message)
}

func (d *decider) condition(kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&d.Status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: d.Set.Generation, LastTransitionTime: metav1.NewTime(d.Now),
	})
}

func clip(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage-len("…")], "") + "…"
}
