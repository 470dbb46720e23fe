package repocmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

type repositoryReport struct {
	Name        string     `json:"name"`
	URL         string     `json:"url"`
	Priority    int32      `json:"priority"`
	Trust       trust.Mode `json:"trust"`
	Packages    int32      `json:"packages"`
	Ready       bool       `json:"ready"`
	Reason      string     `json:"reason"`
	Message     string     `json:"message,omitempty"`
	Generated   time.Time  `json:"generated,omitzero"`
	Expires     time.Time  `json:"expires,omitzero"`
	RootVersion int64      `json:"rootVersion,omitempty"`
}

func newListCmd(env *app.Env) *cobra.Command {
	var format app.Format
	var registry app.RegistryFlags
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Show the cluster's repositories, how each is trusted and when it expires",
		Example: "  kubepkg repo list\n  kubepkg repo list -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			set, err := env.Sources(cmd.Context(), &app.SourceFlags{RegistryFlags: registry}, true)
			if err != nil {
				return err
			}
			defer set.Close()
			reports, _, err := inspect(cmd.Context(), env, set)
			if err != nil {
				return err
			}
			return app.Report(env, format, reports, func() { printRepositories(env, reports) })
		},
	}
	app.AddOutput(cmd, &format)
	registry.Add(cmd)
	return cmd
}

// inspect loads each repository, warns of what will soon expire, and returns the failures too.
func inspect(ctx context.Context, env *app.Env, set *sources.Set) (reports []repositoryReport, failures []error, err error) {
	stack, err := set.Stack(ctx)
	if err != nil {
		return nil, nil, err
	}
	repositories, err := set.Repositories(ctx)
	reports = []repositoryReport{}
	for i, r := range repositories {
		layer := stack.Layers[i]
		failure := errors.Join(layer.Err, layer.Stale)
		sources.Record(&r, layer, false)
		report := repositoryReport{
			Name: r.Name, URL: artifact.Redact(r.Spec.URL), Priority: r.Spec.Priority, Trust: sources.Policy(&r.Spec).Mode(),
			Packages: r.Status.Packages, Ready: failure == nil, Reason: repo.Reason(failure), Expires: layer.Trust.Expires(), RootVersion: r.Status.RootVersion,
		}
		if r.Status.IndexGenerated != nil {
			report.Generated = r.Status.IndexGenerated.UTC()
		}
		if failure != nil {
			report.Message = failure.Error()
			failures = append(failures, fmt.Errorf("repository %s: %w", r.Name, failure))
		}
		for _, expiry := range layer.Trust.Expiries {
			if warning := expiry.Warning(time.Now()); warning != "" && time.Now().Before(expiry.At) {
				env.Warn(fmt.Sprintf("repository %s: %s", r.Name, warning))
			}
		}
		reports = append(reports, report)
	}
	return reports, failures, err
}

func printRepositories(env *app.Env, reports []repositoryReport) {
	if len(reports) == 0 {
		env.Infof("The cluster has no repositories; %s.", addHint)
		return
	}
	table := ui.NewTable("NAME", "URL", "PRIORITY", "TRUST", "PACKAGES", "EXPIRES", "STATUS")
	for _, r := range reports {
		expires, status := "never", ui.Cell{Text: "ready", Style: ui.Green}
		if !r.Ready {
			expires, status = "-", ui.Cell{Text: r.Message, Style: ui.Red}
		}
		if !r.Expires.IsZero() {
			expires = r.Expires.UTC().Format(time.DateOnly)
		}
		mode := ui.Cell{Text: cmp.Or(string(r.Trust), "none")}
		if r.Trust == trust.ModeUnsigned {
			mode.Style = ui.Yellow
		}
		table.Cells(ui.Cell{Text: r.Name, Style: ui.Bold}, ui.Cell{Text: r.URL}, ui.Cell{Text: strconv.Itoa(int(r.Priority))}, mode,
			ui.Cell{Text: strconv.Itoa(int(r.Packages))}, ui.Cell{Text: expires}, status)
	}
	table.Print(env.Out)
}

func newUpdateCmd(env *app.Env) *cobra.Command {
	var registry app.RegistryFlags
	cmd := &cobra.Command{
		Use:   "update [NAME...]",
		Short: "Fetch the indexes, and have the cluster remember them",
		Long: `Update fetches and verifies each index and records it in the cluster, after which no
machine accepts an older one. Other commands look for a new index on their own.`,
		Example:           "  kubepkg repo update",
		ValidArgsFunction: completeRepositories(env),
		RunE: func(cmd *cobra.Command, wanted []string) error {
			ctx := cmd.Context()
			s, stored, err := openForWriting(ctx, env, wanted)
			if err != nil {
				return err
			}
			set, err := env.Sources(ctx, &app.SourceFlags{RegistryFlags: registry}, true, func(o *sources.Options) {
				o.Fresh = true
				o.Without = slices.DeleteFunc(names(stored), func(name string) bool { return len(wanted) == 0 || slices.Contains(wanted, name) })
			})
			if err != nil {
				return err
			}
			defer set.Close()
			return update(ctx, env, s, set, stored)
		},
	}
	registry.Add(cmd)
	return cmd
}

func update(ctx context.Context, env *app.Env, s *store.Store, set *sources.Set, before []api.Repository) error {
	reports, failures, err := inspect(ctx, env, set)
	if err != nil {
		return err
	}
	if len(reports) == 0 {
		printRepositories(env, reports)
		return nil
	}
	if err := s.EnsureCRDs(ctx); err != nil {
		return err
	}
	if err := set.RememberFetch(ctx); err != nil {
		return err
	}
	stack, err := set.Stack(ctx)
	if err != nil {
		return err
	}
	for _, r := range before {
		if layer, ok := stack.Layer(r.Name); ok && layer.Err == nil {
			change := "new index"
			if layer.Trust.Accepted.IndexDigest == r.Status.IndexDigest {
				change = "unchanged"
			}
			env.Out.Printf("%s: %s, %s\n", r.Name, ui.Count(layer.Len(), "package"), change)
		}
	}
	return errors.Join(failures...)
}

func newRemoveCmd(env *app.Env) *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME...",
		Aliases:           []string{"rm"},
		Short:             "Remove repositories; what was installed from them keeps running",
		Example:           "  kubepkg repo remove main",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeRepositories(env),
		RunE: func(cmd *cobra.Command, wanted []string) error {
			ctx := cmd.Context()
			s, stored, err := openForWriting(ctx, env, wanted)
			if err != nil {
				return err
			}
			installed, err := s.Sources(ctx)
			if err != nil {
				return err
			}
			for _, r := range stored {
				if !slices.Contains(wanted, r.Name) {
					continue
				}
				if err := s.Delete(ctx, &r); err != nil {
					return err
				}
				env.Out.Printf("Removed repository %s\n", r.Name)
				warnOrphans(env, r.Name, installed)
			}
			return nil
		},
	}
}

func warnOrphans(env *app.Env, repository string, installed []api.PackageSource) {
	var orphans []string
	for _, source := range installed {
		if source.Labels[api.LabelRepository] == repository && source.Annotations[api.AnnotationOrigin] == "" {
			orphans = append(orphans, source.Name)
		}
	}
	if len(orphans) > 0 {
		env.Warn(fmt.Sprintf("what came from %s stays installed, and gets no more upgrades from it: %s", repository, ui.Some(orphans, 5)))
	}
}
