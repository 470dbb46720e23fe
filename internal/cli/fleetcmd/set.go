package fleetcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

type setReport struct {
	Name            string `json:"name"`
	Change          string `json:"change"`
	TotalClusters   int    `json:"totalClusters"`
	UpdatedClusters int32  `json:"updatedClusters"`
	ReadyClusters   int32  `json:"readyClusters"`
	Paused          bool   `json:"paused"`
	NeedsApproval   bool   `json:"needsApproval"`
	readiness
}

func reportOf(set *api.PackageSet) setReport {
	status := &set.Status
	return setReport{
		set.Name, status.Change, len(status.Clusters), status.UpdatedClusters, status.ReadyClusters,
		meta.IsStatusConditionTrue(status.Conditions, api.ConditionRolloutPaused), status.PendingApproval != "", readinessOf(status.Conditions, set.Generation),
	}
}

func newSetListCmd(env *app.Env) *cobra.Command {
	var format app.Format
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Show the sets, and how far their rollouts have come",
		Example: "  kubepkg set list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var list api.PackageSetList
			if _, err := listInto(cmd.Context(), env, &list); err != nil {
				return err
			}
			reports := []setReport{}
			for i := range list.Items {
				reports = append(reports, reportOf(&list.Items[i]))
			}
			return app.Report(env, format, reports, func() {
				if len(reports) == 0 {
					env.Infof("The hub has no PackageSets; make one with `kubectl apply`.")
					return
				}
				table := ui.NewTable("NAME", "UPDATED", "READY", "STATUS")
				for _, r := range reports {
					share := func(n int32) ui.Cell { return ui.Cell{Text: fmt.Sprintf("%d/%d", n, r.TotalClusters)} }
					table.Cells(ui.Cell{Text: r.Name, Style: ui.Bold}, share(r.UpdatedClusters), share(r.ReadyClusters), r.cell())
				}
				table.Print(env.Out)
			})
		},
	}
	app.AddOutput(cmd, &format)
	return cmd
}

func findSet(ctx context.Context, env *app.Env, name string) (*store.Store, *api.PackageSet, error) {
	var list api.PackageSetList
	s, err := listInto(ctx, env, &list)
	if err != nil {
		return nil, nil, err
	}
	i, err := indexOf(&list, "set", name)
	if err != nil {
		return nil, nil, err
	}
	return s, &list.Items[i], nil
}

func newStatusCmd(env *app.Env) *cobra.Command {
	var format app.Format
	cmd := &cobra.Command{
		Use:               "status NAME",
		Short:             "Show the version of each package on each cluster of a set",
		Example:           "  kubepkg set status platform",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: complete(env, &api.PackageSetList{}),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, set, err := findSet(cmd.Context(), env, args[0])
			if err != nil {
				return err
			}
			report := struct {
				setReport
				Gates    []api.GateStatus       `json:"gates,omitempty"`
				Clusters []api.SetClusterStatus `json:"clusters"`
			}{reportOf(set), set.Status.Gates, append([]api.SetClusterStatus{}, set.Status.Clusters...)}
			return app.Report(env, format, report, func() { printStatus(env.Out, set) })
		},
	}
	app.AddOutput(cmd, &format)
	return cmd
}

var phaseStyles = map[api.ClusterPhase]ui.Style{
	api.ClusterDone: ui.Green, api.ClusterFailed: ui.Red, api.ClusterBlocked: ui.Red, api.ClusterUnreachable: ui.Red, api.ClusterHeld: ui.Red,
}

func printStatus(out *ui.Stream, set *api.PackageSet) {
	summary := reportOf(set).cell()
	out.Printf("%s, change %s: %s\n", out.Paint(ui.Bold, set.Name), ui.Line(cmp.Or(set.Status.Change, "none")), out.Paint(summary.Style, ui.Line(out.Advice(summary.Text))))
	for _, gate := range set.Status.Gates {
		if gate.Open {
			out.Printf("gate %s is open\n", ui.Line(gate.Name))
		}
	}
	if len(set.Status.Clusters) == 0 {
		return
	}
	titles, newest := []string{"CLUSTER", "PHASE"}, map[string]string{}
	for _, p := range set.Spec.Packages {
		titles = append(titles, p.Name)
		for _, c := range set.Status.Clusters {
			if isOlder(newest[p.Name], c.Versions[p.Name]) {
				newest[p.Name] = c.Versions[p.Name]
			}
		}
	}
	table, marked := ui.NewTable(append(titles, "NOTE")...), false
	for _, c := range set.Status.Clusters {
		row := []ui.Cell{{Text: c.Name, Style: ui.Bold}, {Text: string(c.Phase), Style: cmp.Or(phaseStyles[c.Phase], ui.Yellow)}}
		for _, p := range set.Spec.Packages {
			cell := ui.Cell{Text: cmp.Or(c.Versions[p.Name], "-")}
			switch version := c.Versions[p.Name]; {
			case c.Updated && slices.Contains(c.NotReady, p.Name):
				cell, marked = ui.Cell{Text: cell.Text + " !", Style: ui.Red}, true
			case isOlder(version, newest[p.Name]), version != "" && !resolve.Admits(p.Spec.Version, version):
				cell, marked = ui.Cell{Text: cell.Text + " <", Style: ui.Yellow}, true
			}
			row = append(row, cell)
		}
		table.Cells(append(row, ui.Cell{Text: c.Message})...)
	}
	out.Printf("\n")
	table.Print(out)
	if marked {
		out.Printf("\n< behind the set or another cluster   ! not ready\n")
	}
}

func isOlder(a, b string) bool {
	return resolve.Compare(resolve.Candidate{Version: a}, resolve.Candidate{Version: b}) < 0
}
