package checkcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install"
	"github.com/kubepkg/kubepkg/internal/install/inspect"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

func newDriftCmd(env *app.Env) *cobra.Command {
	var (
		format             app.Format
		fix, yes, exitCode bool
	)
	cmd := &cobra.Command{
		Use:   "drift [NAME...]",
		Short: "Show the objects that were changed by hand, and put them back",
		Long: "Drift compares the fields that a package's charts set with the live objects, and says who changed them.\n" +
			"Defaults, fields that others added, and replicas that an autoscaler moved are not drift.",
		Example:           "  kubepkg drift\n  kubepkg drift shop --fix\n  kubepkg drift --exit-code -o json",
		GroupID:           app.GroupInspect,
		ValidArgsFunction: env.CompleteInstalled,
		RunE: func(cmd *cobra.Command, names []string) error {
			if yes && !fix {
				return app.Usagef("--yes goes with --fix")
			}
			from, err := env.Store()
			if err != nil {
				return err
			}
			found, err := findDrift(cmd.Context(), env, from, names)
			if err == nil {
				err = app.Report(env, format, found, func() { printDrift(env.Out, found) })
			}
			if err != nil || len(found) == 0 {
				return err
			}
			if fix {
				err = fixDrift(cmd.Context(), env, from, found, yes)
			} else if format == "" {
				env.Infof("\n`kubepkg drift --fix` puts %s back.", countObjects(found))
			}
			if err == nil && exitCode {
				return app.ErrDifferences
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&fix, "fix", false, "put the objects back, without hooks or a new revision")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with status 3 if there was drift")
	app.AddYes(cmd, &yes)
	app.AddOutput(cmd, &format)
	return cmd
}

// findDrift returns the packages that have drifted.
func findDrift(ctx context.Context, env *app.Env, from *store.Store, names []string) ([]*inspect.Drift, error) {
	observed, err := observe.State(ctx, from)
	if err != nil {
		return nil, err
	}
	records := observed.Installed()
	for _, name := range names {
		if _, err := observed.Find(name); err != nil {
			return nil, err
		}
	}
	records = slices.DeleteFunc(records, func(r *state.Record) bool { return len(names) > 0 && !slices.Contains(names, r.Name) })
	found := make([]*inspect.Drift, len(records))
	err = kube.Each(records, func(i int, record *state.Record) (err error) {
		found[i], err = inspect.FindDrift(ctx, from, observed.Settings, record)
		switch {
		case errors.Is(err, inspect.ErrUnsettled):
			env.Warn(fmt.Sprintf("%s is not compared: %v; see `kubepkg status %[1]s`", record.Name, err))
		case len(names) == 0 && (len(record.Unread) > 0 || apierrors.IsForbidden(err)):
			found[i] = nil
			env.Warn(fmt.Sprintf("%s is not compared: %v", record.Name, err))
		case err != nil:
			return fmt.Errorf("%s: %w", record.Name, err)
		default:
			for _, warning := range found[i].Warnings {
				env.Warn(warning)
			}
		}
		return nil
	})
	return slices.DeleteFunc(found, func(d *inspect.Drift) bool { return d == nil || len(d.Objects) == 0 }), err
}

func fixDrift(ctx context.Context, env *app.Env, on *store.Store, found []*inspect.Drift, yes bool) error {
	if err := env.Confirm(ctx, yes, fmt.Sprintf("Put %s back?", countObjects(found))); err != nil {
		return err
	}
	if err := install.FixDrift(ctx, on, found, func(holder *lease.Holder) { env.Infof("Waiting for %s.", holder) }); err != nil {
		return err
	}
	env.Infof("Put %s back.", countObjects(found))
	return nil
}

func countObjects(found []*inspect.Drift) string {
	count := 0
	for _, d := range found {
		count += len(d.Objects)
	}
	return ui.Count(count, "object")
}

func printDrift(out *ui.Stream, found []*inspect.Drift) {
	if len(found) == 0 {
		out.Printf("No drift.\n")
	}
	for _, d := range found {
		out.Printf("%s (revision %d)\n", out.Paint(ui.Bold, d.Package), d.Revision)
		for _, obj := range d.Objects {
			if obj.Missing {
				out.Printf("  %s %s\n", out.Paint(ui.Red, "missing"), ui.Line(obj.Name))
				continue
			}
			out.Printf("  %s %s\n", out.Paint(ui.Yellow, "changed"), ui.Line(obj.Name))
			for _, field := range obj.Fields {
				by := ""
				if field.Manager != "" {
					by = out.Paint(ui.Dim, "  by "+field.Manager)
				}
				out.Printf("    %s: %s → %s%s\n", ui.Line(field.Path), ui.Line(cmp.Or(field.Applied, "(none)")), ui.Line(cmp.Or(field.Live, "(none)")), by)
			}
		}
	}
}
