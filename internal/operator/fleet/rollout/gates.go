package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/kubepkg/kubepkg/internal/api"
)

// Job is how a gate's Job stands. The zero value is one that has not finished, or does not exist.
type Job struct {
	Succeeded bool
	// Problem says why it failed or could not be made.
	Problem string
}

// PendingJob is a gate's Job that has not succeeded.
type PendingJob struct {
	Name string
	*api.JobGate
}

// GateName is what statuses call gate i.
func GateName(i int, gate api.Gate) string {
	switch {
	case gate.Name != "":
		return gate.Name
	case gate.Window != nil:
		return fmt.Sprint("window-", i+1)
	case gate.Job != nil:
		return fmt.Sprint("job-", i+1)
	}
	return fmt.Sprint("approval-", i+1)
}

// JobSpec decodes the spec of a gate's Job.
func JobSpec(gate *api.JobGate) (batchv1.JobSpec, error) {
	var spec batchv1.JobSpec
	faults, err := strictjson.UnmarshalStrict(gate.Spec.Raw, &spec)
	if err := errors.Join(append(faults, err)...); err != nil {
		return spec, fmt.Errorf("job.spec: %w", err)
	}
	return spec, nil
}

func validateGate(gate api.Gate) (err error) {
	switch {
	case gate.Window != nil:
		_, err = gate.Window.UntilOpen(time.Time{})
	case gate.Job != nil:
		_, err = JobSpec(gate.Job)
	}
	return err
}

// jobName differs for each set, change and gate.
func (d *decider) jobName(gate string) string {
	const longestPrefix = 40
	identity := fmt.Sprintf("%s %d %s", d.Set.UID, d.Status.ChangeGeneration, gate)
	if len(d.Course.Upgrades) > 0 {
		// No edit has brought this change, so the generation does not tell it from the last.
		identity += " " + d.Change
	}
	hash := api.Digest([]byte(identity))
	prefix := strings.ReplaceAll(d.Set.Name[:min(len(d.Set.Name), longestPrefix)], ".", "-")
	return prefix + "-gate-" + hash[len(hash)-10:]
}

// keepGates carries over the approvals and Jobs that have opened for this change.
func (d *decider) keepGates() {
	if d.Set.Status.Change != d.Change {
		return
	}
	for i, gate := range d.rollout.Gates {
		opened := api.GateStatus{Name: GateName(i, gate), Open: true}
		if gate.Window == nil && slices.Contains(d.Set.Status.Gates, opened) || gate.Approval != nil && d.Set.Annotations[api.AnnotationApproved] == d.token(opened.Name) {
			d.Status.Gates = append(d.Status.Gates, opened)
		}
	}
}

// passGates goes through the gates in order, and returns what the clusters wait for, or "".
// A window that is closed does not keep a person from approving, so that nobody has to be awake for it.
func (d *decider) passGates() (waiting string) {
	opened := d.Status.Gates
	d.Status.Gates = nil
	stopped := false
	for i, gate := range d.rollout.Gates {
		status, reason := api.GateStatus{Name: GateName(i, gate), Open: true}, api.ReasonGateClosed
		switch {
		case slices.Contains(opened, status):
		case stopped, gate.Job != nil && waiting != "":
			stopped = true
			continue
		case gate.Window != nil:
			status.Message = d.awaitWindow(gate.Window)
		case gate.Job != nil:
			status.Message = d.awaitJob(status.Name, gate.Job)
		default:
			status.Message, reason = d.awaitApproval(status.Name), api.ReasonAwaitingApproval
		}
		if status.Open = status.Message == ""; !status.Open {
			waiting, stopped = "waiting at the gate "+status.Name, gate.Window == nil
			d.paused = pause{reason, fmt.Sprintf("gate %s: %s", status.Name, status.Message)}
		}
		d.Status.Gates = append(d.Status.Gates, status)
	}
	return waiting
}

func (d *decider) token(gate string) string {
	return fmt.Sprintf("%s-%d-%s", d.Change, d.Status.ChangeGeneration, gate)
}

func (d *decider) awaitApproval(gate string) string {
	d.Status.PendingApproval = d.token(gate)
	return fmt.Sprintf("waiting for `kubepkg set approve %s`", d.Set.Name)
}

func (d *decider) awaitJob(gate string, spec *api.JobGate) string {
	name := d.jobName(gate)
	job := d.Jobs[name]
	if job.Succeeded {
		return ""
	}
	if d.Job = (&PendingJob{name, spec}); job.Problem != "" {
		return fmt.Sprintf("the Job %s/%s %s", spec.Namespace, name, clip(job.Problem))
	}
	return fmt.Sprintf("waiting for the Job %s/%s", spec.Namespace, name)
}

func (d *decider) awaitWindow(window *api.WindowGate) string {
	wait, err := window.UntilOpen(d.Now)
	if err != nil {
		return err.Error()
	}
	if wait == 0 {
		return ""
	}
	d.wakeIn(wait)
	return "the window opens at " + d.Now.Add(wait).UTC().Format(time.RFC3339)
}
