package intent

import (
	"slices"

	"github.com/kubepkg/kubepkg/internal/resolve"
)

// withoutUnread leaves out the packages whose releases cannot be read, if their records say that they are
// as the request wants them. The plan refuses any other, and so a request that is about such packages alone.
func (d *demand) withoutUnread(intents []Intent) []Intent {
	if !d.State.Settings.With(d.request.Settings).Equal(d.State.Settings) {
		return intents
	}
	rest := slices.DeleteFunc(slices.Clone(intents), func(next Intent) bool {
		if len(next.Record.Unread) == 0 || next.Op == Remove || next.Target.DiffersFrom(next.Record) {
			return false
		}
		return next.RevisionUpToDate() || next.Op == Leave && next.Record.Classify().Good()
	})
	if len(rest) == 0 && len(d.request.Wants) > 0 {
		return intents
	}
	return rest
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
