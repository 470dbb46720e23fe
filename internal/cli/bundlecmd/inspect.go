package bundlecmd

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/bundle"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/repo"
)

func newInspectCmd(env *app.Env) *cobra.Command {
	var format app.Format
	var repositories bool
	var mirror string
	cmd := &cobra.Command{
		Use:     "inspect FILE",
		Short:   "List what a bundle says it holds, with sizes",
		Example: "  kubepkg bundle inspect platform.tar\n  kubepkg bundle inspect platform.tar --repositories --mirror oci://registry.inside/mirror",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case mirror != "" && !repositories:
				return app.Usagef("--mirror goes with --repositories")
			case mirror != "" && !isMirror(mirror):
				return app.Usagef("--mirror is written as oci://HOST[:PORT][/PATH]")
			}
			opened, err := bundle.Open(args[0])
			if err != nil {
				return err
			}
			defer opened.Close()
			if repositories {
				return listRepositories(env, format, opened, mirror)
			}
			inventory, err := opened.Inspect()
			if err != nil {
				return err
			}
			return app.Report(env, format, inventory, func() { printInventory(env, inventory) })
		},
	}
	app.AddOutput(cmd, &format)
	cmd.Flags().BoolVar(&repositories, "repositories", false, "list only the registry repositories that an import pushes to, for a registry that needs them made first")
	cmd.Flags().StringVar(&mirror, "mirror", "", "name those repositories as they lie below this `oci://` prefix")
	return cmd
}

func listRepositories(env *app.Env, format app.Format, opened *bundle.Bundle, mirror string) error {
	names, err := opened.MirrorRepositories(mirror)
	if err != nil {
		return err
	}
	return app.Report(env, format, names, func() {
		for _, name := range names {
			env.Out.Printf("%s\n", name)
		}
	})
}

func printInventory(env *app.Env, in *bundle.Inventory) {
	env.Out.Printf("Made %s, %s\n", in.Created.UTC().Format(time.RFC3339), size(in.Size))
	if !in.Since.IsZero() {
		env.Out.Printf("It adds to the bundle of %s; sizes count only what is new.\n", in.Since.UTC().Format(time.RFC3339))
	}
	printPlatforms(env, in.Platforms)
	section := func(rows int, row func(int) []string, titles ...string) {
		table := ui.NewTable(titles...)
		for i := range rows {
			table.Row(row(i)...)
		}
		if rows > 0 {
			env.Out.Printf("\n")
			table.Print(env.Out)
		}
	}
	section(len(in.Repositories), func(i int) []string {
		r := in.Repositories[i]
		return []string{r.Name, size(r.Size), r.URL}
	}, "REPOSITORY", "SIZE", "FROM")
	section(len(in.Packages), func(i int) []string {
		p := in.Packages[i]
		return []string{p.Name, repo.Label(p.Version, p.Build), p.Repository}
	}, "PACKAGE", "VERSION", "REPOSITORY")
	section(len(in.Charts), func(i int) []string {
		c := in.Charts[i]
		return []string{c.Name, c.Version, size(c.Size), c.Repository}
	}, "CHART", "VERSION", "SIZE", "FROM")
	section(len(in.Trees), func(i int) []string { return []string{in.Trees[i].Ref, size(in.Trees[i].Size)} }, "TREE", "SIZE")
	section(len(in.Images), func(i int) []string {
		image, pinned := in.Images[i], "no"
		if image.Pinned {
			pinned = "yes"
		}
		return []string{image.Ref, size(image.Size), pinned, ui.Some(image.Packages, 3)}
	}, "IMAGE", "SIZE", "PINNED", "FOR")
	if in.Referrers > 0 {
		env.Out.Printf("\nAttached to the images: %s\n", ui.Count(in.Referrers, "referrer"))
	}
	env.Infof("None of this is verified yet; `kubepkg bundle verify` checks the bundle against your keys.")
}

func printPlatforms(env *app.Env, platforms bundle.Platforms) {
	if len(platforms) > 0 {
		env.Out.Printf("Its images have only the layers for %s.\n", strings.Join(platforms, ", "))
	}
}
