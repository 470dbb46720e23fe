package repocmd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/repo"
)

const maxDescription = 72

type searchReport struct {
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	Build       int32    `json:"build"`
	Repository  string   `json:"repository"`
	Description string   `json:"description"`
	Provides    []string `json:"provides,omitempty"`
	// Shadows names the lower repositories that have the package too.
	Shadows []string `json:"shadows,omitempty"`
}

func newSearchCmd(env *app.Env) *cobra.Command {
	var flags app.SourceFlags
	var format app.Format
	cmd := &cobra.Command{
		Use:     "search [TERM...]",
		Short:   "Find packages by name, description or capability",
		GroupID: app.GroupInspect,
		Example: "  kubepkg search ingress\n  kubepkg search api:cert-manager.io\n  kubepkg search --repo ./sources --allow-unsigned",
		RunE: func(cmd *cobra.Command, terms []string) error {
			set, stack, err := openStack(cmd.Context(), env, &flags)
			if err != nil {
				return err
			}
			defer set.Close()
			usable := &repo.Stack{Layers: stack.Layers}
			if i := slices.IndexFunc(stack.Layers, func(l repo.Layer) bool { return l.Err != nil }); i >= 0 {
				usable.Layers = stack.Layers[:i] // A repository that is down may shadow all below it.
			}
			if len(usable.Layers) == 0 {
				return stack.Err()
			}
			found, others := search(usable.Packages(), terms)
			return errors.Join(stack.Err(), app.Report(env, format, found, func() { printFound(env, found, strings.Join(terms, " "), others) }))
		},
	}
	flags.Add(cmd)
	app.AddOutput(cmd, &format)
	return cmd
}

func openStack(ctx context.Context, env *app.Env, flags *app.SourceFlags) (*sources.Set, *repo.Stack, error) {
	set, err := env.Sources(ctx, flags, false)
	if err != nil {
		return nil, nil, err
	}
	stack, err := set.Stack(ctx)
	if err == nil && len(stack.Layers) == 0 {
		err = hint.With(errors.New("the cluster has no repositories"), "%s, or name one for this run with --repo", addHint)
	}
	return set, stack, err
}

// search returns the packages that match every term, those that do so by name first, and the names of the rest.
func search(packages []repo.Found, terms []string) (found []searchReport, others []string) {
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
			found = append(found, searchReport{Name: p.Name, Version: p.Version, Build: p.Build, Repository: p.Repository, Description: p.Description, Provides: p.Provides})
		default:
			others = append(others, p.Name)
		}
	}
	rank := func(r searchReport) int {
		switch {
		case slices.Contains(terms, r.Name):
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
