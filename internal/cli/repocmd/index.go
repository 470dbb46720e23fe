package repocmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/indexer"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

type indexOptions struct {
	signing
	merge, tree, version   string
	mergeKeys, relocations []string
	verify, allowUnsigned  bool
	registry               app.RegistryFlags
}

func newIndexCmd(env *app.Env) *cobra.Command {
	var o indexOptions
	cmd := &cobra.Command{
		Use:   "index DIR",
		Short: "Build and sign an index of the PackageSources in a directory",
		Long: `Index reads the PackageSources below DIR, pins each chart that has no digest, and
writes the index with its signature beside it. SOURCE_DATE_EPOCH sets its date.`,
		Example: `  kubepkg repo index ./sources -o site/index.yaml --sign-key release.key
  kubepkg repo index ./dist -o site/index.yaml --merge site/index.yaml --sign-key-env KEY --expires 30d`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), env, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "the `file` to write, or - for standard output (default DIR/index.yaml)")
	o.signing.add(cmd, "for ever, or 30d beside a chain of roots")
	flags.StringVar(&o.tree, "tree", "", "take the components with a path from the package tree at this oci:// `URL`, whatever their sourceRef names")
	flags.StringVar(&o.version, "version", "", "the `version` of the sources that have none")
	flags.StringVar(&o.merge, "merge", "", "keep the entries of this earlier `index`, a path or URL")
	flags.StringArrayVar(&o.mergeKeys, "merge-key", nil, "the public key `file` that signed the earlier index, if no --sign-key did (repeatable)")
	flags.BoolVar(&o.allowUnsigned, "allow-unsigned", false, "merge an index from a server although there is no key or root to verify it with")
	flags.BoolVar(&o.verify, "verify", false, "fetch every chart and tree that is pinned, and check it")
	flags.StringArrayVar(&o.relocations, "relocate", nil, "move the charts and trees under one address to another, as `OLD=NEW` (repeatable)")
	o.registry.Add(cmd)
	return cmd
}

func (o *indexOptions) run(ctx context.Context, env *app.Env, dir string) error {
	keys, err := app.ReadPrivateKeys(o.keyFiles, o.keyVariables)
	switch {
	case err != nil:
		return err
	case o.output == "-" && len(keys) > 0:
		return app.Usagef("a signature goes in a file beside the index, so -o must name a file")
	case o.merge == "" && len(o.mergeKeys) > 0:
		return app.Usagef("--merge-key needs --merge")
	case o.merge == "" && o.allowUnsigned:
		return app.Usagef("--allow-unsigned needs --merge")
	case o.output == "":
		o.output = filepath.Join(dir, artifact.IndexName)
		if here, err := os.Stat(artifact.IndexName); err == nil && !isFile(o.output, here) {
			env.Warn(fmt.Sprintf("./%s is left as it is, though kubepkg 1.3 would write it; to do so, pass -o %[1]s", artifact.IndexName))
		}
	}
	if _, err := api.ParseVersion(o.version); err != nil && o.version != "" {
		return app.Usagef("--version: %w", err)
	}
	options := indexer.Options{Tree: o.tree, Version: o.version, Verify: o.verify, CheckTree: build.CheckTree, Warn: env.Warn}
	for _, text := range o.relocations {
		relocation, err := indexer.ParseRelocation(text)
		if err != nil {
			return app.Usagef("--relocate: %w", err)
		}
		options.Relocations = append(options.Relocations, relocation)
	}
	if options.Client, err = env.Artifacts(&o.registry, ""); err != nil {
		return err
	}
	if options.Earlier, err = o.earlier(ctx, env, options.Client, keys); err != nil {
		return fmt.Errorf("--merge %s: %w", artifact.Redact(o.merge), err)
	}
	options.Sources, err = repo.ReadSources(dir, env.Group, env.Warn)
	if err != nil && (options.Earlier == nil || !errors.Is(err, repo.ErrNoSources)) {
		return err
	}
	index, err := indexer.Build(ctx, options)
	if err != nil {
		return err
	}
	if index.Dates, err = o.dates(options.Earlier); err != nil {
		return err
	}
	o.warnOfLostWarnings(env, index)
	if options.Earlier != nil && !options.Earlier.Expires.IsZero() && index.Expires.IsZero() {
		env.Warn("the merged index had an expiry date, and this one never expires; pass --expires to set one")
	}
	return o.write(env, index, keys)
}

func isFile(path string, file fs.FileInfo) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(other, file)
}

// warnOfLostWarnings looks at the index that is about to be replaced, since no source says that it was withdrawn.
func (o *indexOptions) warnOfLostWarnings(env *app.Env, index *repo.Index) {
	if o.merge == o.output {
		return
	}
	if replaced, err := readIndexFile(o.output); err == nil {
		if names := index.LostWarnings(replaced); len(names) > 0 {
			env.Warn(fmt.Sprintf("the new index lacks the withdrawals, advisories or deprecations of %s; --merge %s keeps them", ui.Some(names, 5), o.output))
		}
	}
}

// earlier reads the index to merge.
func (o *indexOptions) earlier(ctx context.Context, env *app.Env, client *artifact.Client, keys []trust.PrivateKey) (*repo.Index, error) {
	if o.merge == "" {
		return nil, nil
	}
	named, err := app.ReadPublicKeys(o.mergeKeys)
	if err != nil {
		return nil, err
	}
	earlier := repo.Earlier{
		Location: o.merge, Client: client, Dir: filepath.Dir(o.output), NamedKeys: named, SigningKeys: publicKeys(keys),
		AllowUnsigned: o.allowUnsigned, Warn: env.Warn,
	}
	return earlier.Read(ctx)
}
