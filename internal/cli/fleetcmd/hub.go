package fleetcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// listInto leaves the list empty on a cluster without our CRDs.
func listInto(ctx context.Context, env *app.Env, list client.ObjectList) (*store.Store, error) {
	s, err := env.Store()
	if err != nil {
		return nil, err
	}
	if err := s.List(ctx, list); err != nil {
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
		ctx, cancel := context.WithTimeout(cmd.Context(), app.CompletionTimeout)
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
