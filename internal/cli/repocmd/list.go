package repocmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/sources"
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
		Short:   "Show the cluster's repositories, with their trust and expiry",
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
