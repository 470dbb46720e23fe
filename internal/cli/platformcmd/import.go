package platformcmd

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/platform/file"
	"github.com/kubepkg/kubepkg/internal/platform/importer"
)

// importing gives a command the flags of a folder, and has it write there what draft returns.
func importing(env *app.Env, cmd *cobra.Command, draft func(ctx context.Context, empty *kube.Cluster) (*importer.Draft, error)) *cobra.Command {
	var folder importer.Folder
	cmd.Flags().StringVarP(&folder.Dir, "output", "o", "", "the `directory` to write")
	cmd.Flags().StringVar(&folder.Name, "name", "", "the platform's `name`, which no other on the cluster may have (default the directory's, with the namespace of -n)")
	cmd.Flags().BoolVar(&folder.Sops, "sops", false, "write secret values encrypted, by your sops rules, in place of references to Secrets")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		absolute, _ := filepath.Abs(folder.Dir)            // Writing reports a current directory that has gone.
		namespace, _ := cmd.Flags().GetString("namespace") // Only one importer has that flag.
		switch folder.Name = cmp.Or(folder.Name, importer.NameOf(filepath.Base(absolute)+"-"+namespace), "platform"); {
		case folder.Dir == "" || folder.Dir == "-":
			return app.Usagef("-o must name the directory to write")
		case len(validation.IsValidLabelValue(folder.Name)) > 0:
			return app.Usagef("--name %q must be at most 63 letters, digits, dashes, dots and underscores", folder.Name)
		}
		empty, err := new(app.PlatformFlags).Imagined()
		if err := cmp.Or(err, folder.Check()); err != nil {
			return err
		}
		drafted, err := draft(cmd.Context(), empty.Cluster)
		if err != nil {
			return err
		}
		written, err := drafted.Write(cmd.Context(), folder)
		if err == nil {
			report(env, folder, written)
		}
		return err
	}
	return cmd
}

func report(env *app.Env, folder importer.Folder, written *importer.Written) {
	env.Out.Printf("Wrote %s: %s\n", ui.Line(filepath.Join(folder.Dir, file.Name)), ui.Count(written.Packages, "package"))
	if len(written.Notes) > 0 {
		env.Out.Printf("\nLook into these:\n")
	}
	for _, note := range written.Notes {
		env.Out.Printf("  %s\n", ui.Line(note.String()))
	}
	if len(written.Secret) > 0 {
		env.Out.Printf("\nThese values are treated as secret:\n")
		table := ui.Table{Indent: "  "}
		for _, name := range slices.Sorted(maps.Keys(written.Secret)) {
			table.Row(name, strings.Join(written.Secret[name], ", "))
		}
		if table.Print(env.Out); !folder.Sops {
			env.Infof("The secret values are not in the folder. Adopting puts them into Secrets, which another cluster would lack; --sops writes them encrypted.")
		}
	}
	next := "kubepkg apply --adopt -f " + hint.Word(folder.Dir)
	if first := written.Environments[0]; first != file.DefaultEnvironment {
		next += " --env " + hint.Word(first)
	}
	env.Infof("The file allows its charts unsigned. Read it, and then run `%s`.", next)
}

func newImportClusterCmd(env *app.Env) *cobra.Command {
	var in importer.ClusterInput
	from := app.SourceFlags{OnlyCharts: true}
	cmd := &cobra.Command{
		Use:   "cluster -o DIR",
		Short: "Write a platform file for the Helm releases that run",
		Long: `Write kubepkg.yaml, its lock and values files for the Helm releases that run, and write nothing
to the cluster. A chart is looked for in --chart-repo, in the objects of Flux and Argo CD, and in
your Helm repositories, and is taken only if it has the content of the release's record.`,
		Example: "  kubepkg import cluster -o platform\n  kubepkg import cluster -o platform -n shop --chart-repo oci://registry.example.org/charts --sops",
	}
	cmd.Flags().StringVarP(&in.Namespace, "namespace", "n", "", "take only the releases in this `namespace`")
	cmd.Flags().StringArrayVar(&in.Repositories, "chart-repo", nil, "look for charts in the Helm repository, or below the oci:// path, at this `URL` (repeatable)")
	from.RegistryFlags.Add(cmd)
	return importing(env, cmd, func(ctx context.Context, empty *kube.Cluster) (*importer.Draft, error) {
		for _, address := range in.Repositories {
			if !strings.Contains(address, "://") || artifact.Redact(address) != address {
				return nil, app.Usagef("--chart-repo must start with https://, http:// or oci://, and hold no login")
			}
		}
		store, err := env.Store()
		if err != nil {
			return nil, err
		}
		if in.Sources, err = env.Sources(ctx, &from, false); err != nil {
			return nil, err
		}
		defer in.Sources.Close()
		in.Cluster, in.Empty, in.Group = store.Cluster, empty, env.Group
		return importer.FromCluster(ctx, in)
	})
}

func newImportHelmfileCmd(env *app.Env) *cobra.Command {
	var in importer.HelmfileInput
	cmd := &cobra.Command{
		Use:   "helmfile [-f FILE] -o DIR",
		Short: "Write a platform file for the releases of a helmfile",
		Long: `Write kubepkg.yaml and values files for what the helmfile on PATH resolves. No chart is fetched
and no cluster is asked, so there is no lock yet. helmfile runs the file's own templates, and its
prepare and cleanup hooks, as it does for each of its commands.`,
		Example: "  kubepkg import helmfile -f helmfile.yaml.gotmpl --env staging --env production -o platform",
	}
	cmd.Flags().StringVarP(&in.File, "filename", "f", "", "the helmfile's `path` (default the one that helmfile finds)")
	cmd.Flags().StringSliceVar(&in.Environments, "env", nil, "import the environment with this `name` (repeatable; default the default one)")
	cmd.Flags().StringArrayVarP(&in.Selectors, "selector", "l", nil, "import only the releases that this `selector` of helmfile picks (repeatable)")
	return importing(env, cmd, func(ctx context.Context, empty *kube.Cluster) (*importer.Draft, error) {
		client, err := env.Artifacts(&app.RegistryFlags{}, "")
		if err != nil {
			return nil, err
		}
		in.Known, in.Namespace, in.Empty = client.HelmRepositories(), env.Namespace(), empty
		return importer.FromHelmfile(ctx, in)
	})
}
