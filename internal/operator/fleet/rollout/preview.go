package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// ClusterPlan is what a change would do to one cluster. Its JSON is that of `set plan`.
type ClusterPlan struct {
	Cluster string `json:"cluster"`
	Canary  bool   `json:"canary,omitempty"`
	// Leaves says that the set no longer selects it.
	Leaves bool   `json:"leaves,omitempty"`
	Edits  []Edit `json:"changes"`
}

// Edit is what happens to one object there.
type Edit struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Action is install, upgrade, downgrade, reconfigure or remove. For a Repository it is add, change or remove.
	Action string `json:"action"`
	// From is the version that runs, and To the version or the constraint that replaces it.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Fields are the paths of what differs in its spec, without the values, which may be secret.
	Fields []string `json:"fields,omitempty"`
}

// Preview compares what each cluster has from a stored set, which may be nil, with what next would give it. It goes by the
// set's status, and leaves out the clusters that neither concerns.
func Preview(stored *api.PackageSet, next *Desired, clusters []api.Cluster) []ClusterPlan {
	stored = cmp.Or(stored, &api.PackageSet{})
	current, err := Desire(stored)
	if err != nil {
		current = cmp.Or(Fallback(stored, ""), Nothing(stored.Name))
	}
	earlier := cmp.Or(current.fallback, current)
	var plans []ClusterPlan
	for _, cluster := range clusters {
		var entry api.SetClusterStatus
		if i := slices.IndexFunc(stored.Status.Clusters, func(c api.SetClusterStatus) bool { return c.Name == cluster.Name }); i >= 0 {
			entry = stored.Status.Clusters[i]
		}
		has, gets := current, next
		if entry.Change == "" {
			has = Nothing(next.Set)
		} else if entry.Change != current.Change {
			has = earlier
		}
		plan := ClusterPlan{Cluster: cluster.Name, Canary: next.IsCanary(cluster.Labels), Leaves: !next.Selects(cluster.Labels), Edits: []Edit{}}
		if plan.Leaves {
			if gets = Nothing(next.Set); entry.Change == "" {
				continue
			}
		}
		plan.Edits = slices.Concat(plan.Edits, repositoryEdits(has.Repositories, gets.Repositories), packageEdits(has, gets, &cluster, entry))
		plans = append(plans, plan)
	}
	slices.SortStableFunc(plans, func(a, b ClusterPlan) int {
		rank := func(p ClusterPlan) int { return slices.Index([]bool{p.Canary, !p.Leaves, true}, true) }
		return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.Cluster, b.Cluster))
	})
	return plans
}

func keysOfBoth[T any](a, b map[string]T) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

func repositoryEdits(has, gets map[string]api.RepositorySpec) (edits []Edit) {
	for _, name := range keysOfBoth(has, gets) {
		was, had := has[name]
		now, stays := gets[name]
		switch fields := differingFields(was, now); {
		case !had:
			edits = append(edits, Edit{Kind: "Repository", Name: name, Action: "add"})
		case !stays:
			edits = append(edits, Edit{Kind: "Repository", Name: name, Action: "remove"})
		case len(fields) > 0:
			edits = append(edits, Edit{Kind: "Repository", Name: name, Action: "change", Fields: fields})
		}
	}
	return edits
}

func packageEdits(has, gets *Desired, cluster *api.Cluster, entry api.SetClusterStatus) (edits []Edit) {
	before, after := has.PackagesFor(cluster.Labels), gets.PackagesFor(cluster.Labels)
	pins, earlierPins := gets.PinsFor(after), overlaid(has.Course.Upgrades, has.Course.Pins)
	for _, name := range keysOfBoth(before, after) {
		was, had := before[name]
		now, stays := after[name]
		running := api.Pin{Version: entry.Versions[name], Build: entry.Builds[name]}
		edit := Edit{Kind: "Package", Name: name, Action: "reconfigure", From: running.Label(), Fields: differingFields(was, now)}
		target := PinOf(pins, name)
		if target == nil && now.IsExact() && (now.Build != nil || !resolve.Admits(now.Version, running.Version)) {
			target = &api.Pin{Version: now.ExactVersion(), Build: *cmp.Or(now.Build, new(int32))}
		}
		switch {
		case !stays:
			edit.Action, edit.Fields = "remove", nil
		case !had || running.Version == "":
			if edit.Action, edit.To, edit.Fields = "install", now.Version, nil; target != nil {
				edit.To = target.Label()
			}
		case target != nil && intent.ComparePins(running, *target) != 0:
			edit.Action, edit.To = direction(running, *target), target.Label()
		case !resolve.Admits(now.Version, running.Version):
			edit.Action, edit.To = "upgrade", now.Version
		case len(edit.Fields) == 0:
			continue
		}
		if edit.To != "" {
			edit.Fields = slices.DeleteFunc(edit.Fields, func(field string) bool { return field == "version" || field == "build" })
		}
		edits = append(edits, edit)
	}
	// Only a rollback knows beforehand what becomes of the dependencies.
	for _, pin := range pins {
		_, own := after[pin.Name]
		if was := PinOf(earlierPins, pin.Name); !own && was != nil && intent.ComparePins(*was, pin) != 0 {
			edits = append(edits, Edit{Kind: "Package", Name: pin.Name, Action: direction(*was, pin), From: was.Label(), To: pin.Label()})
		}
	}
	return edits
}

func direction(from, to api.Pin) string {
	if intent.ComparePins(to, from) < 0 {
		return "downgrade"
	}
	return "upgrade"
}

func differingFields[T any](was, now T) []string {
	// Both were read from JSON.
	before, _ := asValues(was)
	after, _ := asValues(now)
	return differingPaths(before, after, "")
}

func differingPaths(before, after map[string]any, prefix string) (paths []string) {
	for _, key := range keysOfBoth(before, after) {
		was, wasMap := before[key].(map[string]any)
		now, isMap := after[key].(map[string]any)
		if (wasMap || before[key] == nil) && (isMap || after[key] == nil) {
			paths = append(paths, differingPaths(was, now, prefix+key+".")...)
		} else if !api.EqualJSON(before[key], after[key]) {
			paths = append(paths, prefix+key)
		}
	}
	return paths
}
