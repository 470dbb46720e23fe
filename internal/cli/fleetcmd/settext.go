package fleetcmd

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/rollout"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

var phaseStyles = map[api.ClusterPhase]ui.Style{
	api.ClusterDone: ui.Green, api.ClusterFailed: ui.Red, api.ClusterBlocked: ui.Red, api.ClusterUnreachable: ui.Red, api.ClusterHeld: ui.Red,
}

// rangesOf has the constraints of a set that admit more than one version, by package.
func rangesOf(set *api.PackageSet) map[string]string {
	ranges, all := map[string]string{}, slices.Clone(set.Spec.Packages)
	for _, override := range set.Spec.Overrides {
		all = append(all, slices.DeleteFunc(slices.Clone(override.Packages), func(p api.SetPackage) bool { return p.Spec.Version == "" })...)
	}
	for _, p := range all {
		if !p.Spec.IsExact() {
			ranges[p.Name] = cmp.Or(ranges[p.Name], p.Spec.Version, "*")
		}
	}
	return ranges
}

func printStatus(out *ui.Stream, set *api.PackageSet, clusters []api.Cluster) {
	summary, status := reportOf(set).cell(), &set.Status
	change := cmp.Or(status.Change, "none")
	if len(status.Upgrades) > 0 {
		change += rollout.Cause(&status.SetCourse)
	}
	out.Printf("%s, change %s: %s\n", out.Paint(ui.Bold, set.Name), ui.Line(change), out.Paint(summary.Style, ui.Line(out.Advice(summary.Text))))
	for _, gate := range status.Gates {
		if gate.Open {
			out.Printf("gate %s is open\n", ui.Line(gate.Name))
		}
	}
	ranges, effect := rangesOf(set), "each newer version in it starts a rollout"
	if set.Spec.Rollout == nil {
		effect = "with no rollout, each cluster follows it by itself"
	}
	for _, name := range slices.Sorted(maps.Keys(ranges)) {
		out.Printf("%s has the range %s: %s\n", ui.Line(name), ui.Line(ranges[name]), effect)
	}
	isOwn := func(pin api.Pin) bool {
		return slices.ContainsFunc(set.Spec.Packages, func(p api.SetPackage) bool { return p.Name == pin.Name })
	}
	if dependencies := slices.DeleteFunc(slices.Clone(status.Pins), isOwn); len(dependencies) > 0 && set.Spec.Rollout != nil {
		out.Printf("dependencies: %s\n", ui.Line(rollout.Labels(dependencies)))
	}
	if len(status.Clusters) > 0 {
		printClusters(out, set, clusters)
	}
}

func printClusters(out *ui.Stream, set *api.PackageSet, clusters []api.Cluster) {
	titles := []string{"CLUSTER", "PHASE"}
	for _, p := range set.Spec.Packages {
		titles = append(titles, p.Name)
	}
	desired, err := rollout.Desire(set)
	if err != nil {
		desired = rollout.Nothing(set.Name)
	}
	labelsOf := map[string]map[string]string{}
	for _, cluster := range clusters {
		labelsOf[cluster.Name] = cluster.Labels
	}
	table, marks := ui.NewTable(append(titles, "NOTE")...), map[string]bool{}
	for _, c := range set.Status.Clusters {
		row := []ui.Cell{{Text: c.Name, Style: ui.Bold}, {Text: string(c.Phase), Style: cmp.Or(phaseStyles[c.Phase], ui.Yellow)}}
		specs := desired.PackagesFor(labelsOf[c.Name])
		for _, p := range set.Spec.Packages {
			running := api.Pin{Version: c.Versions[p.Name], Build: c.Builds[p.Name]}
			cell, mark := ui.Cell{Text: cmp.Or(running.Label(), "-")}, markOf(running, specs[p.Name], rollout.PinOf(desired.PinsFor(specs), p.Name))
			if mark != "" {
				cell.Style = ui.Yellow
			}
			if c.Updated && slices.Contains(c.NotReady, p.Name) {
				mark, cell.Style = "!", ui.Red
			}
			cell.Text, marks[mark] = strings.TrimSpace(cell.Text+" "+mark), true
			row = append(row, cell)
		}
		table.Cells(append(row, ui.Cell{Text: c.Message})...)
	}
	out.Printf("\n")
	table.Print(out)
	legend := slices.DeleteFunc([]string{"< behind the set", "> ahead of the set", "! not ready"}, func(line string) bool { return !marks[line[:1]] })
	if len(legend) > 0 {
		out.Printf("\n%s\n", strings.Join(legend, "   "))
	}
}

// markOf holds a version against what the set wants, and never against another cluster, which may be the one that is wrong.
func markOf(running api.Pin, spec api.PackageSpec, pin *api.Pin) string {
	if pin == nil && spec.IsExact() {
		pin = &api.Pin{Version: spec.ExactVersion(), Build: *cmp.Or(spec.Build, &running.Build)}
	}
	switch {
	case running.Version == "":
		return ""
	case pin != nil:
		return []string{"<", "", ">"}[intent.ComparePins(running, *pin)+1]
	case !resolve.Admits(spec.Version, running.Version):
		return "<"
	}
	return ""
}
