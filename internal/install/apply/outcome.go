package apply

import (
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// Outcome is the end of one change.
type Outcome struct {
	Change *plan.Change
	Result status.Result
	// Err is nil if what comes after the change may start. Its text holds no secret.
	Err error
	// Notes are the charts' NOTES, by component.
	Notes map[string]string
	// Warnings are those that were shown as events. A CLI that follows the operator has only the events.
	Warnings []string
	// Diagnosis has the logs and events that explain Err, with secrets blanked. Unlike Err, it goes into no
	// revision, release record or Event.
	Diagnosis string
}

func (o Outcome) diagnosed() error {
	if o.Diagnosis == "" {
		return fmt.Errorf("%s: %w", o.Change.Package, o.Err)
	}
	return fmt.Errorf("%s: %w\n%s", o.Change.Package, o.Err, o.Diagnosis)
}

// Outcomes are in the plan's order.
type Outcomes []Outcome

// Err sums up the changes that did not succeed.
func (o Outcomes) Err() error {
	var failures, skipped []error
	for _, outcome := range o {
		change := outcome.Change
		switch {
		case outcome.Result == status.Interrupted:
			return outcome.Err
		case outcome.Result == status.Skipped && change.UpToDate && change.Action == plan.Keep:
			// There was nothing to do for it anyway.
		case outcome.Result == status.Skipped:
			skipped = append(skipped, fmt.Errorf("%s: %w", change.Package, outcome.Err))
		case outcome.Err != nil:
			failures = append(failures, outcome.diagnosed())
		}
	}
	title := fmt.Sprintf("%d failed", len(failures))
	if len(skipped) > 0 {
		title += fmt.Sprintf(", %d skipped", len(skipped))
	}
	return status.List(title, slices.Concat(failures, skipped))
}
