package repocmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

const maxDescription = 72

type searchReport struct {
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	Build       int32    `json:"build"`
	Repository  string   `json:"repository"`
	Description string   `json:"description"`
	Provides    []string `json:"provides,omitempty"`
	Unsigned    bool     `json:"unsigned,omitempty"`
	// Shadows names the lower repositories that have the package too.
	Shadows []string `json:"shadows,omitempty"`
}

func newSearchCmd(env *app.Env) *cobra.Command {
	var flags app.SourceFlags
	var format app.Format
	cmd := &cobra.Command{
		Use:     "search [TERM...]",
		Short:   "Find packages and charts by name, description or capability",
		GroupID: app.GroupInspect,
		Example: "  kubepkg search ingress\n  kubepkg search api:cert-manager.io\n  kubepkg search --repo ./sources --allow-unsigned",
		RunE: func(cmd *cobra.Command, terms []string) error {
			ctx := cmd.Context()
			packages, failure := packagesOnOffer(ctx, env, &flags)
			if !flags.AdHoc() {
				charts, hasRepositories := helmCharts(ctx, env, &flags)
				if _, isUsage := errors.AsType[*app.UsageError](failure); packages == nil && hasRepositories && !isUsage {
					// Someone who has only Helm's repositories needs neither a cluster nor one of ours.
					if packages = []offered{}; failure != nil && !errors.Is(failure, errNoRepositories) {
						env.Warn("only your Helm repositories are searched: " + failure.Error())
					}
					failure = nil
				}
				packages = append(packages, charts...)
			}
			if packages == nil {
				return failure
			}
			found, others := search(packages, terms)
			return errors.Join(failure, app.Report(env, format, found, func() { printFound(env, found, strings.Join(terms, " "), others) }))
		},
	}
	flags.Add(cmd)
	app.AddOutput(cmd, &format)
	return cmd
}

var errNoRepositories = errors.New("the cluster has no repositories")

func stackOf(ctx context.Context, set *sources.Set) (*repo.Stack, error) {
	stack, err := set.Stack(ctx)
	if err == nil && len(stack.Layers) == 0 {
		err = hint.With(errNoRepositories, "%s, or name one for this run with --repo", addHint)
	}
	return stack, err
}

// offered is a package of a repository, or a chart of a Helm repository.
type offered struct {
	repo.Found
	unsigned bool
}

// packagesOnOffer returns nil if no repository can be used, and may return both packages and an error.
func packagesOnOffer(ctx context.Context, env *app.Env, flags *app.SourceFlags) ([]offered, error) {
	set, err := env.Sources(ctx, flags, false)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	stack, err := stackOf(ctx, set)
	if err != nil {
		return nil, err
	}
	usable := &repo.Stack{Layers: stack.Layers}
	if i := slices.IndexFunc(stack.Layers, func(l repo.Layer) bool { return l.Err != nil }); i >= 0 {
		usable.Layers = stack.Layers[:i] // A repository that is down may shadow all below it.
	}
	if len(usable.Layers) == 0 {
		return nil, stack.Err()
	}
	packages := []offered{}
	for _, found := range usable.Packages() {
		layer, _ := usable.Layer(found.Repository)
		packages = append(packages, offered{found, layer.Trust.Mode == trust.ModeUnsigned})
	}
	return packages, stack.Err()
}

// helmCharts names each chart as install takes it. A Helm repository that is out of reach gets a warning.
func helmCharts(ctx context.Context, env *app.Env, flags *app.SourceFlags) (charts []offered, hasRepositories bool) {
	const atOnce = 4
	client, err := env.Artifacts(&flags.RegistryFlags, "")
	if err != nil {
		return nil, false
	}
	repositories := client.HelmRepositories()
	listed := make([][]offered, len(repositories))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, repository := range repositories {
		group.Go(func() error {
			summaries, err := client.HelmCharts(ctx, repository.URL)
			if err != nil {
				env.Warn(fmt.Sprintf("the Helm repository %s is not searched: %v", repository.Name, err))
			}
			for _, chart := range summaries {
				summary := repo.Summary{Name: repository.Name + "/" + chart.Name, Version: chart.Version, Description: chart.Description}
				listed[i] = append(listed[i], offered{repo.Found{Summary: summary, Repository: repository.Name}, true})
			}
			return nil
		})
	}
	_ = group.Wait() // None fails.
	return slices.Concat(listed...), len(repositories) > 0
}

// search returns the packages that match every term, those that do so by name first, and the names of the rest.
func search(packages []offered, terms []string) (found []searchReport, others []string) {
	found = []searchReport{}
	matches := func(texts ...string) bool {
		text := strings.ToLower(strings.Join(texts, "\n"))
		return !slices.ContainsFunc(terms, func(term string) bool { return !strings.Contains(text, strings.ToLower(term)) })
	}
	at := map[string]int{}
	for _, p := range packages {
		switch i, listed := at[p.Name]; {
		case listed:
			found[i].Shadows = append(found[i].Shadows, p.Repository)
		case p.ShadowedBy != "", p.Version == "" && len(p.Skipped) > 0:
		case matches(append([]string{p.Name, p.Description}, p.Provides...)...):
			at[p.Name] = len(found)
			found = append(found, searchReport{Name: p.Name, Version: p.Version, Build: p.Build, Repository: p.Repository, Description: p.Description, Provides: p.Provides, Unsigned: p.unsigned})
		default:
			others = append(others, p.Name)
		}
	}
	rank := func(r searchReport) int {
		switch {
		case slices.Contains(terms, path.Base(r.Name)):
			return 0
		case matches(r.Name):
			return 1
		}
		return 2
	}
	slices.SortFunc(found, func(a, b searchReport) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) })
	return found, others
}

func printFound(env *app.Env, found []searchReport, term string, others []string) {
	if len(found) == 0 {
		env.Infof("%s", strings.TrimSuffix("No package matches; "+hint.DidYouMean(term, others), "; "))
		return
	}
	table := ui.NewTable("NAME", "VERSION", "REPOSITORY", "DESCRIPTION")
	for _, r := range found {
		repository := r.Repository
		if r.Unsigned {
			repository += ", unsigned"
		}
		if len(r.Shadows) > 0 {
			repository += " (shadows " + strings.Join(r.Shadows, ", ") + ")"
		}
		description := []rune(strings.Join(strings.Fields(r.Description), " "))
		if env.Out.Terminal && len(description) > maxDescription {
			description = append(description[:maxDescription-1], '…')
		}
		table.Cells(ui.Cell{Text: r.Name, Style: ui.Bold}, ui.Cell{Text: repo.Label(r.Version, r.Build)}, ui.Cell{Text: repository}, ui.Cell{Text: string(description)})
	}
	table.Print(env.Out)
}
