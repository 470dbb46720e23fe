package rollout

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
)

// A change has a course. An edit of the set begins one with no pins, so each canary moves only as far as the edit
// demands. A newer version or build that a canary reports begins one too, with that as its upgrade. What the first
// canary then runs becomes the pins, which all other clusters get.

// takeCourse turns the hash of the set's content into the change that is under way.
func (d *Desired) takeCourse(set *api.PackageSet) {
	content, status := d.Change, &set.Status
	if d.Course.Rejected = status.Rejected; content == cmp.Or(status.Content, status.Change) {
		d.Change, d.Course = status.Change, status.SetCourse
	}
	asked := api.Annotation[api.SetRollback](set, api.AnnotationSetRollback)
	if back := Fallback(set, status.Change); asked != nil && asked.From == status.Change && back != nil && back.Course.Content == content {
		given := slices.DeleteFunc(slices.Concat(status.Upgrades, status.Pins), func(pin api.Pin) bool { return slices.Contains(back.Course.Pins, pin) })
		d.Change = back.Change
		d.Course = api.SetCourse{Pins: back.Course.Pins, Rejected: rejected(slices.Concat(status.Rejected, given), back.Course.Pins), RolledBackFrom: asked.From, Forced: asked.Force}
	}
	d.Course.Content, d.fallback = content, Fallback(set, d.Change)
}

// FallbackSpec is the set's spec with the content of the last finished change before a given one. It is nil if there is none.
func FallbackSpec(set *api.PackageSet, change string) (*api.PackageSetSpec, *api.FinishedChange) {
	i := slices.IndexFunc(set.Status.Finished, func(finished api.FinishedChange) bool { return finished.Change == change }) + 1
	var content api.SetContent
	if i >= len(set.Status.Finished) || json.Unmarshal(set.Status.Finished[i].Content.Raw, &content) != nil {
		return nil, nil
	}
	spec := set.Spec
	spec.SetContent(content)
	return &spec, &set.Status.Finished[i]
}

// Fallback is what a rollback of a change returns to, or nil.
func Fallback(set *api.PackageSet, change string) *Desired {
	spec, finished := FallbackSpec(set, change)
	if spec == nil {
		return nil
	}
	back, err := desireSpec(&api.PackageSet{ObjectMeta: set.ObjectMeta, Spec: *spec})
	if err != nil {
		return nil
	}
	back.Change, back.Course = finished.Change, api.SetCourse{Content: back.Change, Pins: finished.Pins}
	return back
}

// rejected lists each build once, and forgets those that lie below what runs, since they are never offered.
func rejected(builds, running []api.Pin) []api.Pin {
	builds = slices.DeleteFunc(builds, func(build api.Pin) bool { return isBehind([]api.Pin{build}, running) })
	slices.SortFunc(builds, func(a, b api.Pin) int { return cmp.Or(strings.Compare(a.Name, b.Name), intent.ComparePins(a, b)) })
	return slices.Compact(builds)
}

// overlaid has one pin for each name, sorted. The last wins.
func overlaid(lists ...[]api.Pin) []api.Pin {
	all := slices.Concat(lists...)
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b api.Pin) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b api.Pin) bool { return a.Name == b.Name })
}

// PinOf returns nil if a list has none for a package.
func PinOf(pins []api.Pin, name string) *api.Pin {
	if i := slices.IndexFunc(pins, func(pin api.Pin) bool { return pin.Name == name }); i >= 0 {
		return &pins[i]
	}
	return nil
}

// Survey compares all members with the set. It first takes the course a step further, if they allow that.
func (d *Desired) Survey(set *api.PackageSet, clusters []api.Cluster, view func(*api.Cluster) View) []Observation {
	views := make([]View, len(clusters))
	for i := range clusters {
		views[i] = view(&clusters[i])
	}
	observe := func() []Observation {
		all := make([]Observation, len(clusters))
		for i := range clusters {
			all[i] = d.Observe(&clusters[i], views[i])
		}
		return all
	}
	all := observe()
	leaders := slices.DeleteFunc(slices.Clone(all), func(o Observation) bool { return !o.InSync || !o.Selected || d.canary != nil && !o.Canary })
	if d.learnPins(leaders) || d.beginUpgrade(set, leaders) {
		return observe()
	}
	return all
}

func (d *Desired) learnPins(leaders []Observation) bool {
	i := slices.IndexFunc(leaders, func(o Observation) bool { return o.Healthy && len(o.Runs) > 0 })
	if i < 0 || len(d.Course.Pins) > 0 {
		return false
	}
	d.Course.Pins = leaders[i].Runs
	return true
}

// beginUpgrade waits for the change under way to end, well or not, so that frequent releases do not keep any from finishing.
func (d *Desired) beginUpgrade(set *api.PackageSet, leaders []Observation) bool {
	status := &set.Status
	finished := len(status.Finished) > 0 && status.Finished[0].Change == d.Change && !slices.ContainsFunc(status.Clusters, isBusy)
	failed := slices.ContainsFunc(status.Clusters, func(c api.SetClusterStatus) bool { return c.Failed })
	unproven := len(d.Course.Upgrades) > 0 && len(d.Course.Pins) == 0
	if !d.gated || set.Spec.Paused || status.Change != d.Change || !finished && !failed && !unproven {
		return false
	}
	var upgrades []api.Pin
	given := overlaid(d.Course.Upgrades, d.Course.Pins)
	for _, leader := range leaders {
		for _, offered := range leader.Available {
			newest := cmp.Or(PinOf(upgrades, offered.Name), PinOf(given, offered.Name))
			if !slices.Contains(d.Course.Rejected, offered) && (newest == nil || intent.ComparePins(offered, *newest) > 0) {
				upgrades = overlaid(upgrades, []api.Pin{offered})
			}
		}
	}
	if len(upgrades) == 0 {
		return false
	}
	if !finished {
		upgrades = overlaid(d.Course.Upgrades, upgrades)
	}
	d.Change, _ = hashOf([]any{d.Change, upgrades}) // Strings and numbers always encode.
	d.Course = api.SetCourse{Content: d.Course.Content, Upgrades: upgrades, Rejected: d.Course.Rejected}
	d.fallback = Fallback(set, d.Change)
	return true
}

func isBusy(c api.SetClusterStatus) bool {
	return c.Phase == api.ClusterUpdating || c.Phase == api.ClusterSoaking
}

// noteFinished keeps the change for a later rollback, once every cluster that can take it is done.
func (d *decider) noteFinished() {
	const kept = 2
	finished := slices.DeleteFunc(slices.Clone(d.Set.Status.Finished), func(f api.FinishedChange) bool { return f.Change == d.Course.RolledBackFrom })
	d.Status.Finished = finished
	anyDone := false
	for _, c := range d.selected {
		switch d.Status.Clusters[c.at].Phase {
		case api.ClusterDone:
			anyDone = true
		case api.ClusterUnreachable, api.ClusterBlocked:
		default:
			return
		}
	}
	content, err := json.Marshal(d.Set.Spec.Content())
	if !anyDone || d.paused.reason != "" && d.paused.reason != api.ReasonPaused || err != nil {
		return
	}
	if len(finished) > 0 && finished[0].Change == d.Change {
		finished[0].Pins = d.Course.Pins
		return
	}
	finished = slices.DeleteFunc(finished, func(f api.FinishedChange) bool { return f.Change == d.Change })
	newest := api.FinishedChange{Change: d.Change, Pins: d.Course.Pins}
	newest.Content.Raw = content
	d.Status.Finished = append([]api.FinishedChange{newest}, finished[:min(len(finished), kept-1)]...)
}
