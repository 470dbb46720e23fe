package fleetcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/store"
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
				Pins     []api.Pin              `json:"pins,omitempty"`
				Ranges   map[string]string      `json:"ranges,omitempty"`
			}{reportOf(set), set.Status.Gates, append([]api.SetClusterStatus{}, set.Status.Clusters...), set.Status.Pins, rangesOf(set)}
			var clusters api.ClusterList
			if _, err := listInto(cmd.Context(), env, &clusters); err != nil && !apierrors.IsForbidden(err) {
				return err
			}
			return app.Report(env, format, report, func() { printStatus(env.Out, set, clusters.Items) })
		},
	}
	app.AddOutput(cmd, &format)
	return cmd
}
