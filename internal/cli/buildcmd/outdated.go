package buildcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
)

type upstreamReport struct {
	Recipe  string `json:"recipe"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Newest is missing where Unknown says why it could not be told.
	Newest   string `json:"newest,omitempty"`
	Outdated bool   `json:"outdated"`
	Unknown  string `json:"unknown,omitempty"`
}

func newOutdatedCmd(env *app.Env) *cobra.Command {
	var flags app.RegistryFlags
	var format app.Format
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "outdated DIR...",
		Short: "Show the recipes whose upstream has a newer version",
		Long: `Outdated asks the repository of the chart that has a recipe's version. For a URL that names
the version, it asks for the tags of the Git repository that the file is in.
For the packages of a cluster, run "kubepkg list --outdated".`,
		Example: "  kubepkg outdated recipes\n  kubepkg outdated recipes --exit-code -o json",
		Args: func(_ *cobra.Command, dirs []string) error {
			if len(dirs) == 0 {
				return hint.With(errors.New("name a directory of recipes"), "for the packages of a cluster, run `kubepkg list --outdated`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, dirs []string) error {
			builder, err := newBuilder(env, &flags)
			if err != nil {
				return err
			}
			reports, failure := askUpstreams(cmd.Context(), builder, dirs)
			if len(reports) == 0 {
				return failure
			}
			if err := cmp.Or(app.Report(env, format, reports, func() { printUpstreams(env, reports) }), failure); err != nil {
				return err
			}
			if exitCode && slices.ContainsFunc(reports, func(r upstreamReport) bool { return r.Outdated }) {
				return app.ErrDifferences
			}
			return nil
		},
	}
	flags.Add(cmd)
	app.AddOutput(cmd, &format)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 3 if a recipe is outdated")
	return cmd
}

// askUpstreams goes on after a failure, so that one dead host does not hide the other recipes.
func askUpstreams(ctx context.Context, builder *build.Builder, dirs []string) ([]upstreamReport, error) {
	var recipes []*recipe.Recipe
	var failures []error
	for _, dir := range dirs {
		files, err := recipesIn(dir)
		if err != nil {
			return nil, err
		}
		if len(files) == 0 {
			files = []string{dir} // Loading it says what is missing.
		}
		for _, file := range files {
			if r, err := recipe.Load(file, builder.Warn); err != nil {
				failures = append(failures, err)
			} else {
				recipes = append(recipes, r)
			}
		}
	}
	reports, unanswered := make([]upstreamReport, len(recipes)), make([]error, len(recipes))
	_ = kube.Each(recipes, func(i int, r *recipe.Recipe) error { // The errors are in unanswered.
		newest, err := builder.Newest(ctx, r)
		reports[i] = upstreamReport{Recipe: r.File, Name: r.Metadata.Name, Version: r.Spec.Version, Newest: newest, Outdated: err == nil && newest != r.Spec.Version}
		if err != nil {
			reports[i].Unknown = err.Error()
		}
		if err != nil && !errors.Is(err, build.ErrNoUpstream) {
			unanswered[i] = fmt.Errorf("%s: %w", r.File, err)
		} else if err != nil {
			builder.Warn(r.File + ": " + err.Error())
		}
		return nil
	})
	return reports, errors.Join(append(failures, unanswered...)...)
}

func printUpstreams(env *app.Env, reports []upstreamReport) {
	table := ui.NewTable("NAME", "VERSION", "NEWEST", "RECIPE")
	for _, r := range reports {
		newest := ui.Cell{Text: "current"}
		if r.Outdated {
			newest = ui.Cell{Text: r.Newest, Style: ui.Yellow}
		} else if r.Unknown != "" {
			newest.Text = "unknown"
		}
		table.Cells(ui.Cell{Text: r.Name, Style: ui.Bold}, ui.Cell{Text: r.Version}, newest, ui.Cell{Text: r.Recipe})
	}
	table.Print(env.Out)
	if i := slices.IndexFunc(reports, func(r upstreamReport) bool { return r.Outdated }); i >= 0 {
		env.Infof("Move one with `kubepkg bump %s`.", filepath.Dir(reports[i].Recipe))
	}
}
