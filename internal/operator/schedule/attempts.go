package schedule

import (
	"maps"
	"time"

	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// Attempt is what came of a package's last job. It spares later passes the package's charts and values
// for as long as its inputs stay the same.
type Attempt struct {
	// Inputs is the fingerprint of all that decided the job.
	Inputs string
	// Failures counts the tries in a row that failed without making a revision. With none, the package is up to date.
	Failures int
	RetryAt  time.Time
	// Costly says that the try ran into a limit or a server that is down, which no other package's success mends.
	Costly bool
}

// Attempts has the last attempt of each package.
type Attempts map[string]Attempt

// inputsOf fingerprints all that decides a change, except the content of the Secrets and ConfigMaps that its values refer to.
func inputsOf(next intent.Intent, settings state.Settings) string {
	inputs := []string{next.Goal(), state.Fingerprint(next.Record.Releases), state.Fingerprint(settings)}
	if latest := next.Record.Latest(); latest != nil {
		inputs = append(inputs, latest.Name, string(latest.Status.Phase))
	}
	return state.Fingerprint(inputs)
}

// Record notes how a package's job ended.
func (a Attempts) Record(name, inputs string, result status.Result, backoff status.Backoff, now time.Time) {
	switch last := a[name]; result {
	case status.Unchanged:
		a[name] = Attempt{Inputs: inputs}
	case status.Refused, status.Failed:
		// A failure that made a revision changes the inputs, and then that revision's backoff takes over.
		failures := 1
		if last.Inputs == inputs {
			failures += last.Failures
		}
		a[name] = Attempt{Inputs: inputs, Failures: failures, RetryAt: now.Add(backoff(failures))}
	default:
		delete(a, name)
	}
	if result == status.Applied || result == status.Removed {
		// What stood in another package's way may be gone, so every package may try again at once.
		for other, attempt := range a {
			if !attempt.Costly {
				attempt.RetryAt = time.Time{}
				a[other] = attempt
			}
		}
	}
}

// MarkCostly sets Costly on the failure that was recorded last.
func (a Attempts) MarkCostly(name string) {
	if attempt, has := a[name]; has {
		attempt.Costly = true
		a[name] = attempt
	}
}

// ForgetUpToDate makes the next pass look afresh at the packages that were up to date.
func (a Attempts) ForgetUpToDate() {
	maps.DeleteFunc(a, func(_ string, attempt Attempt) bool { return attempt.Failures == 0 })
}
