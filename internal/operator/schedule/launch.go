package schedule

import (
	"slices"
	"time"
)

// together is how long a change waits for others that became due with it. One may take over an object that another
// gives up, which only a plan of both can see.
const together = 2 * time.Second

// Draft is how far a start is with its charts.
type Draft struct {
	Done  bool
	Began time.Time
}

// Launch picks, by their indexes, the starts that get their jobs now. It also says when time alone would change that, or
// gives the zero time. What one request asks for is launched together, however long that takes, as its plan was one.
func Launch(starts []Start, drafts map[string]Draft, now time.Time) (launched []int, next time.Time) {
	var anyFresh, anyFreshRuns bool
	unfinished, held := map[string]bool{}, map[string]bool{}
	for _, start := range starts {
		record := start.Intent.Record
		if draft := drafts[record.Name]; !draft.Done {
			fresh := now.Before(draft.Began.Add(together))
			anyFresh, anyFreshRuns = anyFresh || fresh, anyFreshRuns || fresh && record.Latest() != nil
			unfinished[requestOf(record).ID] = true
		}
	}
	for i, start := range starts {
		record := start.Intent.Record
		draft, request := drafts[record.Name], requestOf(record).ID
		// Two first installs have nothing to hand over.
		mayHandOver := anyFreshRuns || anyFresh && record.Latest() != nil
		switch until := draft.Began.Add(together); {
		case !draft.Done, request != "" && unfinished[request]:
		case !start.Independent && slices.ContainsFunc(start.Intent.After, func(name string) bool { return held[name] }):
		case mayHandOver && now.Before(until):
			next = Sooner(next, until)
		default:
			launched = append(launched, i)
			continue
		}
		held[record.Name] = true
	}
	return launched, next
}

// Sooner gives the earlier of two times, of which a zero one means never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
