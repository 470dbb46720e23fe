package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
)

// Item is something about a rollout that deserves an Event.
type Item struct {
	Reason, Message string
	Bad             bool
}

// News compares two statuses of a set.
func News(before, after *api.PackageSetStatus) (items []Item) {
	if before.Change != after.Change {
		items = append(items, Item{Reason: "RolloutStarted", Message: "change " + after.Change + " begins" + Cause(&after.SetCourse)})
	}
	for _, c := range after.Clusters {
		hadFailed := func(was api.SetClusterStatus) bool { return was.Name == c.Name && was.Failed && was.Change == c.Change }
		if c.Failed && !slices.ContainsFunc(before.Clusters, hadFailed) {
			items = append(items, Item{Reason: "RolloutFailed", Message: fmt.Sprintf("change %s failed on %s: %s", c.Change, c.Name, c.Message), Bad: true})
		}
	}
	isCurrent := func(finished api.FinishedChange) bool { return finished.Change == after.Change }
	if slices.ContainsFunc(after.Finished, isCurrent) && !slices.ContainsFunc(before.Finished, isCurrent) {
		items = append(items, Item{Reason: "RolloutFinished", Message: "change " + after.Change + " is done"})
	}
	return items
}

// Cause says, after a comma, what has begun a change. It is "" for an edit.
func Cause(course *api.SetCourse) string {
	switch {
	case course.RolledBackFrom != "":
		return ", to roll back " + course.RolledBackFrom
	case len(course.Upgrades) > 0:
		return ", for " + Labels(course.Upgrades)
	}
	return ""
}

// Labels names each package with its build.
func Labels(pins []api.Pin) string {
	var texts []string
	for _, pin := range pins {
		texts = append(texts, pin.Name+" "+pin.Label())
	}
	return strings.Join(texts, ", ")
}
