package fleetcmd

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/rollout"
)

func newRollbackCmd(env *app.Env) *cobra.Command {
	var force, yes bool
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Return a set to its last finished change, past its gates",
		Long: `Return a set to the last change that finished before the current one, with the very
builds that it ran. This rewrites the set's repositories, packages and overrides.
It asks only if that removes a package.`,
		Example:           "  kubepkg set rollback platform",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: complete(env, &api.PackageSetList{}),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			hub, set, err := findSet(ctx, env, args[0])
			if err != nil {
				return err
			}
			back, err := checkRollback(set, force)
			if err != nil {
				return err
			}
			var clusters api.ClusterList
			if _, err := listInto(ctx, env, &clusters); err != nil {
				return err
			}
			plan := setPlan{Name: set.Name, Change: back.Change, Clusters: rollout.Preview(set, back, clusters.Items)}
			printPlan(env.Out, plan)
			removes := slices.ContainsFunc(plan.Clusters, func(c rollout.ClusterPlan) bool {
				return slices.ContainsFunc(c.Edits, func(edit rollout.Edit) bool { return edit.Kind == "Package" && edit.Action == "remove" })
			})
			if err := env.Confirm(ctx, yes || !removes, "Roll back, and remove those packages?"); err != nil {
				return err
			}
			if err := askForRollback(ctx, hub, set, force); err != nil {
				return err
			}
			env.Out.Printf("\nRolling %s back to change %s.\n", set.Name, back.Change)
			env.Infof("Follow it with `kubepkg set status %s`. If the set comes from a file, change that too, or applying it brings the change again.", set.Name)
			return nil
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "go back even from a version that is not rollback-safe, which may lose data")
	app.AddYes(cmd, &yes)
	return cmd
}

func checkRollback(set *api.PackageSet, force bool) (*rollout.Desired, error) {
	status := &set.Status
	ready, back := meta.FindStatusCondition(status.Conditions, api.ConditionReady), rollout.Fallback(set, status.Change)
	switch {
	case ready == nil || ready.ObservedGeneration != set.Generation || set.Annotations[api.AnnotationSetRollback] != "":
		return nil, hint.With(fmt.Errorf("the hub has not reconciled the last edit of %s yet", set.Name), "check that its operator runs, and try again")
	case status.RolledBackFrom != "" && back == nil:
		return nil, hint.With(fmt.Errorf("%s is rolled back already, and no earlier change is on record", set.Name), "see `kubepkg set status %s`", set.Name)
	case back == nil:
		return nil, hint.With(fmt.Errorf("no earlier change of %s has finished, so there is none to return to", set.Name), "edit the set instead")
	}
	var unsafe []string
	for _, c := range status.Clusters {
		if len(c.Unsafe) > 0 {
			unsafe = append(unsafe, strings.Join(c.Unsafe, " and ")+" on "+c.Name)
		}
	}
	if len(unsafe) > 0 && !force {
		return nil, hint.With(fmt.Errorf("going back may lose data, since this is not rollback-safe: %s", ui.Some(unsafe, 5)), "pass --force to roll back anyway")
	}
	return back, nil
}

// askForRollback changes the spec and tells the hub why in one request, which fails if the set was edited meanwhile.
func askForRollback(ctx context.Context, hub *store.Store, set *api.PackageSet, force bool) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	spec, _ := rollout.FallbackSpec(set, set.Status.Change)
	annotations := labels.Merge(set.Annotations, labels.Set{api.AnnotationSetRollback: api.AnnotationText(api.SetRollback{From: set.Status.Change, Force: force})})
	patch, err := json.Marshal([]operation{
		{"test", "/metadata/generation", set.Generation}, {"test", "/status/change", set.Status.Change},
		{"replace", "/spec", spec}, {"add", "/metadata/annotations", annotations},
	})
	if err != nil {
		return err
	}
	if err := hub.Client.Patch(ctx, set, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return hint.With(fmt.Errorf("roll back %s: %w", set.Name, err), "if the set has changed meanwhile, see `kubepkg set status %s` and try again", set.Name)
	}
	return nil
}
