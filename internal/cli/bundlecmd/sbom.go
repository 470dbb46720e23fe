package bundlecmd

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/resolve"
	"github.com/kubepkg/kubepkg/internal/sbom"
)

func newSBOMCmd(env *app.Env) *cobra.Command {
	var flags requestFlags
	var cluster bool
	var output, timestamp string
	cmd := &cobra.Command{
		Use:     "sbom (REQUEST... | --cluster)",
		Short:   "Write a CycloneDX bill of materials for a request or a cluster",
		GroupID: app.GroupInspect,
		Example: "  kubepkg sbom platform -o platform.cdx.json\n  kubepkg sbom --cluster",
		RunE: func(cmd *cobra.Command, requests []string) error {
			if err := flags.checkTarget(requests, cluster); err != nil {
				return err
			}
			date, err := parseTimestamp(timestamp)
			if err != nil {
				return err
			}
			name, packages, err := flags.describe(cmd.Context(), env, requests)
			if err != nil {
				return err
			}
			text, err := sbom.Marshal(name, packages, date)
			if err != nil {
				return err
			}
			if err := env.WriteOutput(output, text); err != nil || app.IsStdout(output) {
				return err
			}
			env.Out.Printf("Wrote %s: %s\n", ui.Line(output), ui.Count(len(packages), "package"))
			return nil
		},
	}
	flags.add(cmd, env)
	cmd.Flags().BoolVar(&cluster, "cluster", false, "describe what is installed")
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `file` to write (default standard output)")
	cmd.Flags().StringVar(&timestamp, "timestamp", "", "the document's `time`, in RFC 3339 or seconds since 1970 (default SOURCE_DATE_EPOCH, then now)")
	return cmd
}

func parseTimestamp(text string) (time.Time, error) {
	if text == "" {
		now, _, err := app.Now()
		return now, err
	}
	if seconds, err := strconv.ParseUint(text, 10, 37); err == nil {
		return time.Unix(int64(seconds), 0), nil
	}
	date, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return date, app.Usagef("--timestamp %q is not a time such as 2026-01-31T12:00:00Z", text)
	}
	return date, nil
}

func (f *requestFlags) checkTarget(requests []string, cluster bool) error {
	if cluster == (len(requests) > 0) || cluster && (f.sources.AdHoc() || f.variants.Given() || len(f.apis) > 0) {
		return app.Usagef("give either packages to describe, or --cluster alone")
	}
	return nil
}

// describe gives the packages of the requests or, if there are none, of the cluster.
func (f *requestFlags) describe(ctx context.Context, env *app.Env, requests []string) (name string, packages []sbom.Package, err error) {
	if slices.ContainsFunc(requests, platform.IsReference) {
		packages, err := f.solveCharts(ctx, env, requests)
		return artifact.Redact(strings.Join(requests, " ")), packages, err
	}
	if len(requests) > 0 {
		set, packages, err := f.solve(ctx, env, requests)
		if err == nil {
			set.Close()
		}
		return strings.Join(requests, " "), packages, err
	}
	from, err := env.Store()
	if err != nil {
		return "", nil, err
	}
	objects, err := from.Objects(ctx)
	if err != nil {
		return "", nil, err
	}
	packages, err = sbom.Installed(state.New(objects))
	return "cluster", packages, err
}

// solveCharts needs no consent, since it runs no template and stores nothing.
func (f *requestFlags) solveCharts(ctx context.Context, env *app.Env, requests []string) ([]sbom.Package, error) {
	named := &app.ChartFlags{ReadsOnly: true}
	for _, request := range requests {
		if !platform.IsReference(request) {
			return nil, hint.With(app.Usagef("sbom takes either charts or packages, and %s is not a chart", request), "for all that is installed, use --cluster")
		}
		named.Ask(request, intent.Want{})
	}
	f.sources.TakesCharts, f.sources.OnlyCharts = true, true
	set, err := env.Sources(ctx, &f.sources, false)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	charts, err := env.Charts(set, &f.sources, named)
	if err != nil {
		return nil, err
	}
	catalog, wants, err := charts.Describe(ctx)
	if err != nil {
		return nil, err
	}
	var problem resolve.Problem
	for _, want := range wants {
		problem.Wants = append(problem.Wants, resolve.Want{Name: want.Name, Constraint: want.Constraint, Variant: f.variants.Of(want.Name)})
	}
	packages, _, err := sbom.Solve(ctx, catalog, problem)
	return packages, err
}
