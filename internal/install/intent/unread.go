package intent

import (
	"slices"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

// setUnreadApart takes out the packages whose releases cannot be read, if their records say that they are
// as the request wants them. The plan refuses any other, and so a request that is about such packages alone.
func (d *demand) setUnreadApart(intents []Intent) (rest, unread []Intent) {
	if !d.State.Settings.With(d.request.Settings).Equal(d.State.Settings) {
		return intents, nil
	}
	for _, next := range intents {
		if len(next.Record.Unread) > 0 && d.staysAsRecorded(next) {
			next.Op = Leave
			unread = append(unread, next)
		} else {
			rest = append(rest, next)
		}
	}
	if len(rest) == 0 && len(d.request.Wants) > 0 && !d.Review {
		return intents, nil
	}
	return rest, unread
}

// staysAsRecorded ignores the bookkeeping of a package that is only needed, such as the hold of a lock file.
func (d *demand) staysAsRecorded(next Intent) bool {
	if named := d.wants[next.Package] != nil || d.pruned[next.Package]; named && next.Target.DiffersFrom(next.Record) {
		return false
	}
	return next.RevisionUpToDate() || next.Op == Leave && next.Record.Classify().Good()
}

// sparingUnread takes out of an order of removals the packages that nobody has named and whose releases
// cannot be read, and those that they need.
func (d *demand) sparingUnread(order []string, installed []resolve.Installed) []string {
	isUnread := func(name string) bool { return len(d.State.Record(name).Unread) > 0 }
	if !slices.ContainsFunc(order, isUnread) {
		return order
	}
	graph, needed := resolve.Graph(installed, d.State.ServedAPIs), map[string]bool{}
	var going []string
	for _, name := range order {
		if slices.Contains(d.request.Remove, name) || !isUnread(name) && !needed[name] {
			going = append(going, name)
			continue
		}
		choice, _ := graph.Choice(name)
		for _, dependency := range choice.Needs {
			needed[dependency] = true
		}
	}
	return going
}
