package trustcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/indexer"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

var (
	indexMark = regexp.MustCompile(`(?m)^kind: *["']?RepositoryIndex\b|"kind": *"RepositoryIndex"`)
	rootMark  = regexp.MustCompile(`(?m)^signed:|"signed": *\{`)
)

func newSignCmd(env *app.Env) *cobra.Command {
	var flags keyFlags
	cmd := &cobra.Command{
		Use:   "sign FILE...",
		Short: "Add a signature to a root, an index or PackageSources",
		Long: `Sign keeps the signatures that are there, so each key can stay on its own machine.
A root holds its signatures, an index has them in FILE.sig, and a PackageSource of a
delegated package in an annotation. FILE may be a directory of PackageSources.`,
		Example: "  kubepkg trust sign site/root/1.yaml --key alice.key\n  kubepkg trust sign site/index.yaml --key-env INDEX_KEY",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, files []string) error {
			keys, err := flags.read(true)
			for _, file := range files {
				if err == nil {
					err = signFile(env, file, keys)
				}
			}
			return err
		},
	}
	flags.add(cmd)
	return cmd
}

func signFile(env *app.Env, file string, keys []trust.PrivateKey) error {
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		data, err := artifact.ReadFile(file, trust.MaxIndexSize)
		switch text := yamlfile.Text(data); {
		case err != nil:
			return err
		case indexMark.Match(text):
			return signIndex(env, file, data, keys)
		case rootMark.Match(text):
			return signRoot(env, file, keys)
		}
	}
	sources, err := repo.ReadSources(file, env.Group, env.Warn)
	if errors.Is(err, repo.ErrNoSources) {
		return fmt.Errorf("%s is neither a root, an index nor PackageSources", file)
	} else if err != nil {
		return err
	}
	if err := indexer.SignSources(sources, keys); err != nil {
		return err
	}
	env.Out.Printf("Signed %s in %s\n", ui.Count(len(sources), "PackageSource"), ui.Line(file))
	return nil
}

func signIndex(env *app.Env, file string, index []byte, keys []trust.PrivateKey) error {
	if _, err := repo.ReadIndex(index); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	path := file + trust.SignatureSuffix
	signatures, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, key := range keys {
		if signatures, err = trust.CosignIndex(index, signatures, key); err != nil {
			return hint.With(fmt.Errorf("%s: %w", path, err), "delete it, and sign again with every key")
		}
	}
	if err := atomicfile.Write(path, signatures, 0o644); err != nil {
		return err
	}
	env.Out.Printf("Signed %s, in %s\n", ui.Line(file), ui.Line(path))
	return nil
}

func signRoot(env *app.Env, file string, keys []trust.PrivateKey) error {
	root, err := readRoot(file)
	if err != nil {
		return err
	}
	site, version := siteOf(file), root.Signed.Version
	if next := filepath.Join(site, trust.RootName(version+1)); isRoot(next) {
		env.Warn(fmt.Sprintf("%s is root %d, and the newer root %d is in %s; sign that one", file, version, version+1, next))
	}
	roles := []trust.Root{root.Signed}
	// The root before it is not at hand on a machine that holds only a key.
	if previous, err := readRoot(filepath.Join(site, trust.RootName(version-1))); err == nil {
		roles = append(roles, previous.Signed)
	}
	complete := version == 1 || len(roles) == 2
	for _, key := range keys {
		if !slices.ContainsFunc(roles, func(r trust.Root) bool { return slices.Contains(r.Signers(trust.RoleRoot).Keys, key.Public()) }) {
			env.Warn(fmt.Sprintf("the key %s is no root key of root %d, so its signature counts only if it is pinned or was one in the root before", key.Public().ShortID(), version))
		}
		root.Sign(key)
	}
	if err := writeRoot(file, root); err != nil {
		return err
	}
	env.Out.Printf("Signed root %d in %s\n", version, ui.Line(file))
	for _, by := range roles {
		signers := by.Signers(trust.RoleRoot)
		signed := root.SignedBy(signers)
		env.Out.Printf("  %d of %d signatures by the root keys of root %d\n", signed, signers.Threshold, by.Version)
		complete = complete && signed >= signers.Threshold
	}
	if filepath.Clean(file) != filepath.Join(site, trust.RootName(version)) {
		env.Infof("Once it has its signatures, publish it beside the index as %s, and as %s.", trust.RootName(version), trust.LatestRootName)
		return nil
	}
	latest := filepath.Join(site, trust.LatestRootName)
	if current, err := readRoot(latest); !complete || err == nil && current.Signed.Version > version {
		return nil
	}
	env.Infof("It is complete, and copied to %s.", latest)
	// The bytes are copied, since the YAML library may order key ids differently each time.
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return atomicfile.Write(latest, data, 0o644)
}

func isRoot(file string) bool {
	_, err := readRoot(file)
	return err == nil
}
