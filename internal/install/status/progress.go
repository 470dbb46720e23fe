package status

import (
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
)

// Event is a step in the progress of a component, or of a package that has none.
type Event struct {
	Package string
	// Label names the component for people.
	Label string
	Phase Phase
	// Detail says what is being done or waited for, or how it ended.
	Detail string
}

// Phase is how far an Event's component is.
type Phase string

// The phases.
const (
	PhaseWorking   Phase = "Working"
	PhaseSucceeded Phase = "Succeeded"
	PhaseFailed    Phase = "Failed"
	// PhaseWarning says nothing about how far the component is.
	PhaseWarning Phase = "Warning"
)

// WithEvent returns the progress entries of a Package's status after an event. The event replaces the
// entry that said its component was working. Entries that have ended stay, in order.
func WithEvent(entries []api.ComponentProgress, event Event) []api.ComponentProgress {
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry api.ComponentProgress) bool {
		return entry.Label == event.Label && Phase(entry.Phase) == PhaseWorking && event.Phase != PhaseWarning
	})
	return append(entries, api.ComponentProgress{Label: event.Label, Phase: string(event.Phase), Detail: Clip(event.Detail)})
}

// EventsOf turns a package's progress entries back into events. It leaves out the first shown of the
// entries that have ended, and counts all that have.
func EventsOf(pkg string, entries []api.ComponentProgress, shown int) (events []Event, ended int) {
	for _, entry := range entries {
		if Phase(entry.Phase) != PhaseWorking {
			if ended++; ended <= shown {
				continue
			}
		}
		events = append(events, Event{Package: pkg, Label: entry.Label, Phase: Phase(entry.Phase), Detail: entry.Detail})
	}
	return events, ended
}
