// Package fleetcmd holds the commands for a hub's Clusters and PackageSets.
package fleetcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// Commands returns `cluster` and `set`.
func Commands(env *app.Env) []*cobra.Command {
	cluster := &cobra.Command{Use: "cluster", Short: "Register the members of a fleet with its hub", GroupID: app.GroupClusters}
	cluster.AddCommand(newAddCmd(env), newClusterListCmd(env), newRemoveCmd(env))
	set := &cobra.Command{Use: "set", Short: "Follow and approve the rollouts of PackageSets", GroupID: app.GroupClusters}
	set.AddCommand(newSetListCmd(env), newStatusCmd(env), newApproveCmd(env))
	return []*cobra.Command{cluster, set}
}

// listInto leaves the list empty on a cluster without our CRDs.
func listInto(ctx context.Context, env *app.Env, list client.ObjectList) (*store.Store, error) {
	s, err := env.Store()
	if err != nil {
		return nil, err
	}
	if err := client.IgnoreNotFound(s.Client.List(ctx, list)); err != nil {
		return nil, fmt.Errorf("read the hub: %w", err)
	}
	return s, nil
}

func namesIn(list client.ObjectList) (names []string) {
	_ = meta.EachListItem(list, func(item runtime.Object) error { // It fails only for what is no list.
		names = append(names, item.(client.Object).GetName())
		return nil
	})
	return names
}

// indexOf finds a name in a list of the things that a command is named after.
func indexOf(list client.ObjectList, command, name string) (int, error) {
	names := namesIn(list)
	if i := slices.Index(names, name); i >= 0 {
		return i, nil
	}
	return 0, hint.With(fmt.Errorf("the hub has no %s %s", command, name), "%s",
		cmp.Or(hint.DidYouMean(name, names), "`kubepkg "+command+" list` shows those that it has"))
}

func complete(env *app.Env, list client.ObjectList) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		const patience = 3 * time.Second
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		_, _ = listInto(ctx, env, list) // A shell has no place for an error.
		return namesIn(list), cobra.ShellCompDirectiveNoFileComp
	}
}

// readiness is an object's Ready condition, as reports give it.
type readiness struct {
	Ready   bool   `json:"ready"`
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

func readinessOf(conditions []metav1.Condition, generation int64) readiness {
	ready := meta.FindStatusCondition(conditions, api.ConditionReady)
	if ready == nil || ready.ObservedGeneration != 0 && ready.ObservedGeneration != generation {
		return readiness{Reason: api.ReasonProgressing, Message: "waiting for the hub's operator"}
	}
	return readiness{ready.Status == metav1.ConditionTrue, ready.Reason, ready.Message}
}

func (r readiness) cell() ui.Cell {
	if r.Ready {
		return ui.Cell{Text: r.Message, Style: ui.Green}
	}
	if r.Reason == api.ReasonProgressing {
		return ui.Cell{Text: r.Message, Style: ui.Yellow}
	}
	return ui.Cell{Text: r.Message, Style: ui.Red}
}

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
	return &cobra.Command{
		Use:     "remove NAME",
		Aliases: []string{"rm"},
		Short:   "Forget a member; what runs on it stays",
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
			if list.Items[i].Spec.KubeconfigSecretRef == secretFor(args[0], env.Group) {
				ref := secretFor(args[0], env.Group)
				if err := client.IgnoreNotFound(s.Cluster.Typed.CoreV1().Secrets(ref.Namespace).Delete(ctx, ref.Name, metav1.DeleteOptions{})); err != nil {
					return fmt.Errorf("delete the Secret %s/%s: %w", ref.Namespace, ref.Name, err)
				}
			}
			env.Out.Printf("Removed cluster %s; its packages keep running\n", args[0])
			return nil
		},
	}
}
