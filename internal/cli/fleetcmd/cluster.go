package fleetcmd

import (
	"cmp"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
)

type clusterReport struct {
	Name       string            `json:"name"`
	Labels     map[string]string `json:"labels,omitempty"`
	Kubernetes string            `json:"kubernetesVersion,omitempty"`
	readiness
}

func newClusterListCmd(env *app.Env) *cobra.Command {
	var format app.Format
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Show the members, and whether the hub reaches them",
		Example: "  kubepkg cluster list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var list api.ClusterList
			if _, err := listInto(cmd.Context(), env, &list); err != nil {
				return err
			}
			reports := []clusterReport{}
			for _, c := range list.Items {
				reports = append(reports, clusterReport{c.Name, c.Labels, c.Status.KubernetesVersion, readinessOf(c.Status.Conditions, c.Generation)})
			}
			return app.Report(env, format, reports, func() {
				if len(reports) == 0 {
					env.Infof("The hub has no clusters; add one with `kubepkg cluster add NAME --kubeconfig FILE`.")
					return
				}
				table := ui.NewTable("NAME", "KUBERNETES", "LABELS", "STATUS")
				for _, r := range reports {
					table.Cells(ui.Cell{Text: r.Name, Style: ui.Bold}, ui.Cell{Text: cmp.Or(r.Kubernetes, "-")}, ui.Cell{Text: cmp.Or(labels.Set(r.Labels).String(), "-")}, r.cell())
				}
				table.Print(env.Out)
			})
		},
	}
	app.AddOutput(cmd, &format)
	return cmd
}

func newRemoveCmd(env *app.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove NAME",
		Aliases: []string{"rm"},
		Short:   "Remove a member from the hub; its packages keep running",
		Long: `Remove deletes the Cluster, and its kubeconfig if "cluster add" stored that. The member's
packages keep running. To uninstall them, first change its labels so that no set selects it.`,
		Example:           "  kubepkg cluster remove edge-1",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: complete(env, &api.ClusterList{}),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			var list api.ClusterList
			s, err := listInto(ctx, env, &list)
			if err != nil {
				return err
			}
			i, err := indexOf(&list, "cluster", args[0])
			if err != nil {
				return err
			}
			if err := s.Delete(ctx, &list.Items[i]); err != nil {
				return err
			}
			if err := deleteKubeconfig(ctx, s, &list.Items[i]); err != nil {
				return err
			}
			env.Out.Printf("Removed cluster %s; its packages keep running\n", args[0])
			return nil
		},
	}
	app.AcceptYes(cmd)
	return cmd
}
